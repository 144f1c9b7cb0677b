// The layers are painted into one picture of the window and its margins whenever the camera comes to rest. While it
// moves, only that picture is redrawn, so a frame costs the same for any number of features and needs no graphics card.

const UNITS_A_DEGREE = 1e7;
const PICTURE_SPAN = 1.5; // of the window
const MOST_PICTURE_PX = 4096;
const LEAST_BOX_PX = 3;
const LEAST_OUTLINED_PX = 6; // a smaller polygon is painted as its bounding box
const LEAST_STEP_PX = 1.5;
const DOT_RADIUS_PX = 3.5;
const ARROWS_FROM_ZOOM = 12.5;
const ARROW_SPACING_PX = 70;
const LABEL_PX = 11;
const LETTER_PX = 7;
const LABEL_RISE_PX = 12; // so that a name does not cover its road
const LABEL_GAP_PX = 24;
const SAME_LABEL_GAP_PX = 320;
const MOST_LABELS = 250;

const rgba = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)).concat(255);

/** The part of the plane that a picture covers: `step` is degrees a pixel, and `sharpness` pixels a CSS pixel. */
function frameAround({ x, y, zoom, size, degreesAPx, metresAPx }) {
  const sharpness = Math.min(devicePixelRatio, MOST_PICTURE_PX / (PICTURE_SPAN * Math.max(...size)));
  const [columns, rows] = size.map((px) => Math.round(px * sharpness) + 2 * Math.round((px * sharpness * (PICTURE_SPAN - 1)) / 2));
  const step = degreesAPx / sharpness;
  return { columns, rows, west: x - (columns / 2) * step, top: y + (rows / 2) * step, step, sharpness, zoom, metresAPx };
}

function penFor({ columns, rows }) {
  const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  return Object.assign(canvas.getContext("2d", { willReadFrequently: true }), { lineJoin: "round", lineCap: "round" });
}

/** `fade` multiplies the opacity of the layers that carry data. */
function pictureOf(layers, frame, fade) {
  const pen = penFor(frame);
  for (const layer of layers) {
    pen.globalAlpha = layer.opacity * (layer.base ? 1 : fade);
    pen.drawImage(layer.pictureIn(frame), 0, 0);
  }
  return pen.canvas;
}

/** West, south, east and north of points given as x and y in turn. */
function boundsOf(points) {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (let i = 0; i < points.length; i++) {
    if (points[i] < bounds[i % 2]) bounds[i % 2] = points[i];
    if (points[i] > bounds[2 + (i % 2)]) bounds[2 + (i % 2)] = points[i];
  }
  return bounds;
}

/** `plane` holds x and y of every point in turn. A path is the points from one of `starts` to the next. */
class Layer {
  constructor({ steps, ...options }) {
    for (let i = 2; i < steps.length; i++) steps[i] += steps[i - 2];
    const plane = new Float64Array(steps).map((units, i) => (i % 2 ? northing(units / UNITS_A_DEGREE) : units / UNITS_A_DEGREE));
    Object.assign(this, options, { plane });
  }

  codeOf(feature) {
    return this.view.codes ? this.view.codes[feature] : 0;
  }

  /** Undefined for a feature that the view hides. */
  swatchOf(feature) {
    return this.view.swatches[this.codeOf(feature)];
  }

  detail(feature, wanted) {
    return this.details.find(([name]) => name === wanted)?.[1][feature];
  }

  pictureIn(frame) {
    if (this.painted?.frame !== frame || this.painted.view !== this.view) {
      const pen = penFor(frame);
      this.paint(pen, frame);
      this.painted = { frame, view: this.view, picture: pen.canvas };
    }
    return this.painted.picture;
  }

  pointsOf(path) {
    return this.plane.subarray(2 * this.starts[path], 2 * this.starts[path + 1]);
  }

  /** A path in a frame's pixels, without steps too short to see. */
  pixelsOf(path, { west, top, step }) {
    const pixels = [];
    for (let i = 2 * this.starts[path], last = 2 * this.starts[path + 1] - 2; i <= last; i += 2) {
      const point = [(this.plane[i] - west) / step, (top - this.plane[i + 1]) / step];
      const before = pixels.at(-1);
      if (!before || i === last || Math.abs(point[0] - before[0]) + Math.abs(point[1] - before[1]) > LEAST_STEP_PX) pixels.push(point);
    }
    return pixels;
  }
}

/** `boxes` holds west, south, east and north of every feature in turn. */
class Boxes extends Layer {
  boxes = this.plane;

  paint(pen, frame) {
    this.paintBoxes(pen, frame, Infinity);
  }

  /** Paint the features less than `limitPx` across as boxes, and return the larger ones that touch the frame. */
  paintBoxes(pen, { columns, rows, west, top, step, sharpness }, limitPx) {
    const image = new ImageData(columns, rows);
    const pixels = new Uint32Array(image.data.buffer);
    const palette = new Uint32Array(Uint8Array.from(this.view.swatches.flatMap((swatch) => rgba(swatch.colour))).buffer);
    const [p, leastPx, larger] = [this.boxes, Math.round(LEAST_BOX_PX * sharpness), []];
    for (let box = 0, i = 0; box < this.count; box++, i += 4) {
      const colour = palette[this.codeOf(box)];
      const left = Math.round((p[i] - west) / step);
      const upper = Math.round((top - p[i + 3]) / step);
      const right = Math.max(left + leastPx, Math.round((p[i + 2] - west) / step));
      const lower = Math.max(upper + leastPx, Math.round((top - p[i + 1]) / step));
      if (!colour || right < 0 || lower < 0 || left > columns || upper > rows) continue;
      if (Math.max(right - left, lower - upper) >= limitPx * sharpness) larger.push(box);
      else {
        for (let y = Math.max(upper, 0); y < Math.min(lower, rows); y++) {
          for (let x = Math.max(left, 0); x < Math.min(right, columns); x++) pixels[y * columns + x] = colour;
        }
      }
    }
    pen.putImageData(image, 0, 0);
    return larger;
  }

  boundsOf(feature) {
    return this.boxes.subarray(4 * feature, 4 * feature + 4);
  }

  outlineOf(feature) {
    const [west, south, east, north] = this.boundsOf(feature);
    return [[west, south, east, south, east, north, west, north, west, south]];
  }

  /** The top feature at a point of the plane, else the nearest within `slack` degrees, else -1. */
  featureAt(x, y, slack) {
    const p = this.boxes;
    let nearest = -1;
    for (let box = this.count - 1, i = 4 * box; box >= 0 && slack > 0; box--, i -= 4) {
      const gap = Math.max(p[i] - x, p[i + 1] - y, x - p[i + 2], y - p[i + 3]);
      if (!(gap < slack) || !this.swatchOf(box)) continue;
      const exact = this.gapTo?.(box, x, y) ?? gap;
      if (exact < slack) [nearest, slack] = [box, exact];
    }
    return nearest;
  }
}

/** A feature is the rings from one of `firstRings` to the next, holes and separate parts among them. */
class Polygons extends Boxes {
  constructor(options) {
    super(options);
    this.boxes = new Float64Array(4 * this.count);
    for (let feature = 0; feature < this.count; feature++) {
      const [first, end] = [feature, feature + 1].map((each) => 2 * this.starts[this.firstRings[each]]);
      this.boxes.set(boundsOf(this.plane.subarray(first, end)), 4 * feature);
    }
  }

  ringsOf(feature) {
    const first = this.firstRings[feature];
    return Array.from({ length: this.firstRings[feature + 1] - first }, (_, ring) => first + ring);
  }

  outlineOf(feature) {
    return this.ringsOf(feature).map((ring) => this.pointsOf(ring));
  }

  paint(pen, frame) {
    Object.assign(pen, { strokeStyle: this.edge, lineWidth: 0.75 * frame.sharpness });
    for (const feature of this.paintBoxes(pen, frame, LEAST_OUTLINED_PX)) {
      pen.beginPath();
      for (const ring of this.ringsOf(feature)) trace(pen, this.pixelsOf(ring, frame));
      pen.fillStyle = this.swatchOf(feature).colour;
      pen.fill("evenodd");
      if (this.edge) pen.stroke();
    }
  }

  /** 0 inside the feature, which is where a ray to the east crosses its rings an odd number of times. */
  gapTo(feature, x, y) {
    let [inside, gap] = [false, Infinity];
    for (const p of this.outlineOf(feature)) {
      for (let i = 0; i + 2 < p.length; i += 2) {
        const [east, north] = [p[i + 2] - p[i], p[i + 3] - p[i + 1]];
        if (p[i + 1] > y !== p[i + 3] > y && x < p[i] + (east * (y - p[i + 1])) / north) inside = !inside;
        if (east || north) gap = Math.min(gap, distanceTo(x - p[i], y - p[i + 1], east, north, 0));
      }
    }
    return inside ? 0 : gap;
  }
}

/** Boxes of no size. */
class Dots extends Boxes {
  paint(pen, frame) {
    const { west, top, step, sharpness, zoom } = frame;
    const radius = DOT_RADIUS_PX * sharpness * clamp(zoom - 11.5, this.edge ? 1 : 0.5, 1.5); // smaller over a whole city
    Object.assign(pen, { strokeStyle: this.edge, lineWidth: 1.25 * sharpness });
    for (const dot of this.paintBoxes(pen, frame, 0)) {
      pen.beginPath();
      pen.arc((this.boxes[4 * dot] - west) / step, (top - this.boxes[4 * dot + 1]) / step, radius, 0, 2 * Math.PI);
      pen.fillStyle = this.swatchOf(dot).colour;
      pen.fill();
      if (this.edge) pen.stroke();
    }
  }
}

/** Names at points, the most important first. A name is left out if it would crowd an earlier one. */
class Labels extends Dots {
  paint(pen, { columns, rows, west, top, step, sharpness, metresAPx }) {
    const look = { fillStyle: this.swatchOf(0)?.colour, strokeStyle: "#ffffffdd", lineWidth: 3 * sharpness };
    Object.assign(pen, look, { font: `${LABEL_PX * sharpness}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
    const drawn = [];
    for (let label = 0; label < this.count && drawn.length < MOST_LABELS; label++) {
      const [x, y] = [(this.boxes[4 * label] - west) / step, (top - this.boxes[4 * label + 1]) / step];
      if (x < 0 || y < 0 || x > columns || y > rows) continue;
      const text = this.detail(label, "Name");
      if (this.sizes_m[label] / metresAPx < LETTER_PX * text.length) continue; // the named thing is too small at this zoom
      const [cos, sin, half] = [Math.cos(this.angles[label]), Math.sin(this.angles[label]), pen.measureText(text).width / 2];
      const [across, down] = [cos, sin].map((part) => Math.abs(part) * half + LABEL_GAP_PX * sharpness);
      const overlaps = (other) => Math.abs(other.x - x) < other.across + across && Math.abs(other.y - y) < other.down + down;
      const repeats = (other) => other.text === text && Math.hypot(other.x - x, other.y - y) < SAME_LABEL_GAP_PX * sharpness;
      if (drawn.some((other) => overlaps(other) || repeats(other))) continue;
      drawn.push({ x, y, across, down, text });
      pen.setTransform(cos, -sin, sin, cos, x, y);
      pen.strokeText(text, 0, -LABEL_RISE_PX * sharpness);
      pen.fillText(text, 0, -LABEL_RISE_PX * sharpness);
    }
  }
}

class Lines extends Layer {
  /** Wider lines go on top, so that a large flow is never hidden by a small one. */
  paint(pen, frame) {
    const groups = this.view.swatches.map((swatch) => ({ ...swatch, lines: [] }));
    for (let line = 0; line < this.count; line++) if (this.isIn(frame, line)) groups[this.codeOf(line)]?.lines.push(line);
    const arrows = new Map();
    for (const { colour, width_px, lines } of groups.sort((a, b) => a.width_px - b.width_px)) {
      const width = width_px * frame.sharpness;
      Object.assign(pen, { strokeStyle: colour, lineWidth: width });
      for (const line of lines) {
        const path = this.directed ? movedRight(this.pixelsOf(line, frame), width / 2 + 0.25) : this.pixelsOf(line, frame);
        pen.beginPath();
        trace(pen, path);
        pen.stroke();
        if (this.directed && frame.zoom >= ARROWS_FROM_ZOOM) offerArrow(arrows, path, { colour, width }, frame);
      }
    }
    for (const arrow of arrows.values()) drawArrow(pen, arrow, frame);
  }

  /** False if the whole line lies beyond one side of the frame. */
  isIn({ columns, rows, west, top, step }, line) {
    let beyond = 0b1111;
    for (let i = 2 * this.starts[line]; beyond && i < 2 * this.starts[line + 1]; i += 2) {
      const x = (this.plane[i] - west) / step;
      const y = (top - this.plane[i + 1]) / step;
      beyond &= (x < 0) | ((x > columns) << 1) | ((y < 0) << 2) | ((y > rows) << 3);
    }
    return !beyond;
  }

  boundsOf(line) {
    return boundsOf(this.pointsOf(line));
  }

  outlineOf(line) {
    return [this.pointsOf(line)];
  }

  /** The line drawn nearest to a point of the plane, within `slack` degrees of its edge, else -1. */
  featureAt(x, y, slack, degreesAPx) {
    const p = this.plane;
    let nearest = -1;
    for (let line = 0; line < this.count; line++) {
      const half = (this.swatchOf(line)?.width_px * degreesAPx) / 2;
      for (let i = 2 * this.starts[line]; half && i + 2 < 2 * this.starts[line + 1]; i += 2) {
        const gap = distanceTo(x - p[i], y - p[i + 1], p[i + 2] - p[i], p[i + 3] - p[i + 1], this.directed ? half : 0) - half;
        if (gap < slack) [nearest, slack] = [line, gap];
      }
    }
    return nearest;
  }
}

const LAYER_KINDS = { Boxes, Polygons, Dots, Labels, Lines };

function trace(pen, path) {
  path.forEach(([x, y], i) => (i ? pen.lineTo(x, y) : pen.moveTo(x, y)));
}

/** A path of pixels, moved `aside` to the right of its direction. */
function movedRight(path, aside) {
  return path.map(([x, y], i) => {
    const heading = headingOf(path[i - 1] ?? path[i], path[i + 1] ?? path[i]);
    return [x - aside * Math.sin(heading), y + aside * Math.cos(heading)];
  });
}

const headingOf = ([x, y], [nextX, nextY]) => Math.atan2(nextY - y, nextX - x);

/** From (x, y) to the step (east, north) out of the origin, once that is moved `aside` to its right. */
function distanceTo(x, y, east, north, aside) {
  const length = Math.sqrt(east * east + north * north);
  const along = (x * east + y * north) / length;
  const across = (x * north - y * east) / length - aside;
  const beyond = Math.max(-along, along - length, 0);
  return Math.sqrt(across * across + beyond * beyond);
}

/** Keep one arrow for each direction in each patch of the picture, so that short lines do not crowd it. */
function offerArrow(arrows, path, look, { sharpness }) {
  if (path.length < 2) return;
  const [from, to] = path.slice((path.length - 2) >> 1);
  const [x, y, heading] = [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2, headingOf(from, to)];
  const patch = [x, y].map((px) => Math.floor(px / (ARROW_SPACING_PX * sharpness)));
  arrows.set([...patch, Math.round(heading / (Math.PI / 2)) & 3].join(), { x, y, heading, ...look });
}

function drawArrow(pen, { x, y, heading, colour, width }, { sharpness }) {
  const size = 3.5 * sharpness + 0.7 * width;
  pen.setTransform(Math.cos(heading), Math.sin(heading), -Math.sin(heading), Math.cos(heading), x, y);
  Object.assign(pen, { fillStyle: colour, strokeStyle: "white", lineWidth: 0.75 * sharpness });
  const head = new Path2D(`M${size} 0 L${-size} ${size} L${-size / 2} 0 L${-size} ${-size} Z`);
  pen.fill(head);
  pen.stroke(head);
}
