// The map page: it unpacks the data, and ties the camera, the layers, the controls, the tooltip and the search together.

const ARRAY_TYPES = {
  ...{ int8: Int8Array, int16: Int16Array, int32: Int32Array, uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array },
  ...{ float32: Float32Array, float64: Float64Array },
};
const REST_MS = 120;
const SLACK_PX = { mouse: 4, other: 14 }; // how far from a feature a pointer may be
const STRAY_SHARE = 0.01; // the opening view may leave out this share of points on each side
const FADED = 0.6; // the opacity of the data behind a selection
const MOST_SCALE_PX = 120;
const MOST_GRID_PX = 260;
const MARK_PX = 28;
const TOOLTIP_GAP_PX = 16;
const COORDINATES = /^\s*([-+]?\d+(?:\.\d*)?)\s*°?\s*([NSEW]?)[\s,;]+([-+]?\d+(?:\.\d*)?)\s*°?\s*([NSEW]?)\s*$/i;

const formatted = (value) => (typeof value === "number" ? value.toLocaleString("en", { maximumFractionDigits: 3, useGrouping: false }) : value);
const distanceText = (metres) => (metres >= 1000 ? `${Number((metres / 1000).toFixed(1))} km` : `${Math.round(metres)} m`);
const degreesText = (degrees, [plus, minus], digits) => `${Math.abs(degrees).toFixed(digits)}°\u00a0${degrees < 0 ? minus : plus}`;
const coordinatesText = ([x, y]) => `${degreesText(latitudeOf(y), "NS", 4)}, ${degreesText(x, "EW", 4)}`;

/** The largest of 1, 2, 5, 10, 20 and so on that is at most `limit`. */
function roundStep(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return power * ([5, 2].find((step) => step * power <= limit) ?? 1);
}

async function inflate({ dtype, deflated }) {
  const text = atob(deflated);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new ARRAY_TYPES[dtype](await new Response(stream).arrayBuffer());
}

/** Replace every packed array inside `value` by a typed array. */
async function unpack(value) {
  if (value?.deflated) return inflate(value);
  for (const key of Object.keys(value)) {
    if (value[key] && typeof value[key] === "object") value[key] = await unpack(value[key]);
  }
  return value;
}

/**
 * A page's own script may await `ready`, read `data` and `layers`, set `onSelect`, and call `highlight` and `show`.
 * A "hit" is a feature, as { layer, feature }.
 */
class OfflineMap {
  onSelect = () => {};
  overlay = undefined; // draws over the map, with the data faded behind it
  marked = []; // the paths, on the plane, of what was last linked to or searched for
  pointer = undefined; // where the tooltip points, as { pixel, type }
  canvas = byId("canvas");
  camera = new Camera(this.canvas, () => this.moved());
  ready = this.start();

  async start() {
    const { layers, controls, focus, links, data } = await unpack(JSON.parse(byId("payload").textContent));
    this.data = data;
    this.layers = layers.map((layer) => new LAYER_KINDS[layer.kind](layer));
    this.home = focus ? focus.map((degrees, i) => (i % 2 ? northing(degrees) : degrees)) : this.boundsOfTopLayer();
    this.offer(controls);
    this.listen(links);
    this.reset();
    this.rest();
    new ResizeObserver(() => this.moved()).observe(this.canvas);
    byId("status").remove();
  }

  boundsOfTopLayer() {
    const layer = this.layers.findLast((each) => each.count && !each.base) ?? this.layers.findLast((each) => each.count);
    if (!layer) return [-180, -80, 180, 80];
    const ranked = [0, 1].map((axis) => layer.plane.filter((_, i) => i % 2 === axis).sort());
    const strays = Math.floor(STRAY_SHARE * ranked[0].length);
    return [strays, -1 - strays].flatMap((rank) => ranked.map((degrees) => degrees.at(rank)));
  }

  offer(controls) {
    this.chosen = new Map(controls.map(({ name, options }) => [name, options[0]]));
    const changed = () => {
      this.showViews();
      this.repaint();
    };
    const choose = (control) => (option) => changed(this.chosen.set(control.name, option));
    byId("views").append(...controls.filter(({ options }) => options.length > 1).map((control) => controlOf(control, choose(control))));
    byId("switches").append(...this.layers.filter((layer) => layer.name).reverse().map((layer) => switchOf(layer, changed)));
    this.showViews();
  }

  /** Give each layer the view that the controls ask for. A layer that has no such view is not drawn. */
  showViews() {
    for (const layer of this.layers) {
      layer.view = layer.views.find(({ options }) => layer.controls.every((name, at) => options[at] === this.chosen.get(name)));
    }
    byId("legend").replaceChildren(...this.shown().filter((layer) => layer.legend).reverse().map(legendOf));
    byId("nothing").hidden = this.shown().some((layer) => layer.count && !layer.base);
  }

  shown() {
    return this.layers.filter((layer) => layer.visible && layer.view);
  }

  listen(links) {
    const pointerOf = (event) => ({ pixel: this.camera.pixelOf(event), type: event.pointerType });
    this.camera.followPointers((event) => this.select(pointerOf(event)));
    this.canvas.onpointermove = (event) => event.pointerType === "mouse" && !event.buttons && this.point(pointerOf(event));
    this.canvas.onpointerleave = (event) => event.pointerType === "mouse" && this.point();
    this.canvas.onkeydown = (event) => this.followKey(event);
    byId("zoom-in").onclick = () => this.camera.zoomBy(1);
    byId("zoom-out").onclick = () => this.camera.zoomBy(-1);
    byId("reset").onclick = () => this.reset();
    byId("search").onsubmit = (event) => {
      event.preventDefault();
      byId("search").elements.answer.value = this.search(byId("search").elements.query.value);
    };
    for (const button of document.querySelectorAll("[data-link]")) {
      const [section, row] = button.dataset.link.split(" ");
      button.onclick = () => this.mark(links[section][row].map((path) => path.map((degrees, i) => (i % 2 ? northing(degrees) : degrees))));
    }
  }

  followKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const middle = { pixel: this.camera.middle, type: "keyboard" };
    if (event.key === "Enter" || event.key === " ") this.select(middle);
    else if (event.key === "Escape") this.select();
    else if (event.key === "0" || event.key === "Home") this.reset();
    else if (this.camera.followKey(event)) this.point(middle);
    else return;
    event.preventDefault();
  }

  reset() {
    this.marked = [];
    this.show(this.home);
  }

  /** Move to bounds on the plane, clear of the legend where that floats over the map. */
  show(bounds) {
    const panel = byId("controls");
    const floats = panel.open && getComputedStyle(panel).position === "fixed";
    this.camera.fit(bounds, floats ? this.canvas.getBoundingClientRect().right - panel.getBoundingClientRect().left : 0);
  }

  /** Move to these paths on the plane, and mark them. */
  mark(paths) {
    this.marked = paths;
    this.show(boundsOf(paths.flatMap((path) => [...path])));
  }

  /** Draw `overlay(pen)` over faded data from now on; with no argument, stop. The pen draws in the camera's pixels. */
  highlight(overlay) {
    this.overlay = overlay;
    this.repaint();
  }

  moved() {
    if (this.pointer?.type === "touch" || this.camera.pointers.size) this.pointer = undefined;
    this.nextDraw ||= requestAnimationFrame(() => this.draw());
    clearTimeout(this.restTimer);
    this.restTimer = setTimeout(() => this.camera.pointers.size || this.rest(), REST_MS);
  }

  rest() {
    clearTimeout(this.restTimer);
    this.restTimer = undefined;
    this.frame = frameAround(this.camera);
    this.repaint();
  }

  repaint() {
    this.picture = pictureOf(this.shown(), this.frame, this.overlay ? FADED : 1);
    this.draw();
  }

  draw() {
    cancelAnimationFrame(this.nextDraw);
    this.nextDraw = undefined;
    [this.canvas.width, this.canvas.height] = this.camera.size.map((px) => Math.round(px * devicePixelRatio));
    const pen = Object.assign(this.canvas.getContext("2d"), { lineJoin: "round", lineCap: "round" });
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.stroke(pen, this.marked, "#22272e", MARK_PX); // hollowed out to a ring, so that it changes no colour
    this.stroke(Object.assign(pen, { globalCompositeOperation: "destination-out" }), this.marked, "black", MARK_PX - 3);
    pen.globalCompositeOperation = "destination-over";
    const { west, top, columns, rows, step } = this.frame;
    pen.drawImage(this.picture, ...this.camera.toPixel([west, top]), ...[columns, rows].map((px) => (px * step) / this.camera.degreesAPx));
    if (!this.layers.some((layer) => layer.base && layer.count)) this.drawGrid(pen);
    pen.globalCompositeOperation = "source-over";
    this.overlay?.(pen);
    const metres = roundStep(MOST_SCALE_PX * this.camera.metresAPx);
    byId("scale").style.width = `${metres / this.camera.metresAPx}px`;
    byId("scale").textContent = distanceText(metres);
    this.point(this.pointer);
  }

  /** Paths on the plane, each as x and y in turn. A path of one point comes out as a dot. */
  stroke(pen, paths, strokeStyle, lineWidth) {
    Object.assign(pen, { strokeStyle, lineWidth }).beginPath();
    for (const path of paths) {
      const [left, top] = this.camera.toPixel(path);
      pen.moveTo(left + 0.01, top);
      for (let i = 0; i < path.length; i += 2) pen.lineTo(...this.camera.toPixel([path[i], path[i + 1]]));
    }
    pen.stroke();
  }

  /** Labelled lines of longitude and latitude, for a map with no base. */
  drawGrid(pen) {
    const step = roundStep(MOST_GRID_PX * this.camera.degreesAPx);
    const digits = Math.max(0, -Math.floor(Math.log10(step)));
    const [[west, top], [east, bottom]] = [[0, 0], this.camera.size].map((pixel) => this.camera.toPlane(pixel));
    Object.assign(pen, { fillStyle: "#66707b", font: `${LABEL_PX}px system-ui, sans-serif`, textBaseline: "top" });
    for (let lon = Math.ceil(Math.max(west, -180) / step) * step; lon < Math.min(east, 180); lon += step) {
      this.stroke(pen, [[lon, top, lon, bottom]], "#dcdee1", 1);
      pen.fillText(degreesText(lon, "EW", digits), this.camera.toPixel([lon, top])[0] + 3, 3);
    }
    for (let lat = Math.ceil(latitudeOf(bottom) / step) * step; lat < latitudeOf(top); lat += step) {
      this.stroke(pen, [[west, northing(lat), east, northing(lat)]], "#dcdee1", 1);
      pen.fillText(degreesText(lat, "NS", digits), 3, this.camera.toPixel([west, northing(lat)])[1] + 3);
    }
  }

  /** Where a point is in the browser's window, in CSS pixels. */
  pixel(lon, lat) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const [x, y] = this.camera.toPixel([lon, northing(lat)]);
    return [left + x, top + y];
  }

  /** The top feature of the data at a pointer, or within its slack. */
  hit({ pixel, type }) {
    const { degreesAPx } = this.camera;
    const layers = this.shown().filter((layer) => !layer.base).reverse();
    for (const layer of layers) {
      const feature = layer.featureAt(...this.camera.toPlane(pixel), (SLACK_PX[type] ?? SLACK_PX.other) * degreesAPx, degreesAPx);
      if (feature >= 0) return { layer, feature };
    }
  }

  select(pointer) {
    this.marked = [];
    this.pointer = pointer;
    this.onSelect(pointer && this.hit(pointer));
    this.draw();
  }

  /** A feature's value in the current view, then its details, as lines of text. */
  describe({ layer, feature }) {
    const { title, values, details } = layer.view;
    const rows = [...details, ...layer.details].map(([name, column]) => [name, column[feature]]);
    const value = values ? values[feature] : layer.swatchOf(feature).label;
    if (title && !details.length && !rows.some(([name]) => name === title)) rows.unshift([title, value]);
    return rows.filter(([, value]) => value !== "" && !Number.isNaN(value)).map(([name, value]) => `${name}: ${formatted(value)}`);
  }

  /** Describe what is under the pointer. Every redraw comes here too, so the tooltip is never out of date. */
  point(pointer) {
    this.pointer = pointer;
    this.canvas.classList.toggle("keyed", pointer?.type === "keyboard");
    byId("position").textContent = coordinatesText(this.camera.toPlane(pointer?.pixel ?? this.camera.middle));
    const isToldElsewhere = pointer?.type === "touch" && this.overlay; // and a small map has no room to spare
    const hit = pointer && !isToldElsewhere && this.hit(pointer);
    const [tooltip, text] = [byId("tooltip"), hit ? this.describe(hit).join("\n") : ""];
    if (tooltip.textContent !== text) tooltip.textContent = text;
    tooltip.hidden = !text;
    if (!text) return;
    const [[x, y], [width, height]] = [pointer.pixel, this.camera.size];
    const fitsBelow = y + TOOLTIP_GAP_PX + tooltip.offsetHeight < height;
    tooltip.style.left = `${clamp(x + TOOLTIP_GAP_PX, 0, width - tooltip.offsetWidth)}px`;
    tooltip.style.top = `${fitsBelow ? y + TOOLTIP_GAP_PX : Math.max(0, y - TOOLTIP_GAP_PX - tooltip.offsetHeight)}px`;
  }

  /** Go to a pair of coordinates, or to the features with a name. Returns a sentence for the reader. */
  search(query) {
    const numbers = COORDINATES.exec(query);
    if (numbers) return this.goToPoint(numbers);
    const wanted = query.trim().toLowerCase();
    const found = wanted && (this.find((text) => text === wanted) ?? this.find((text) => text.includes(wanted)));
    if (!found) return "Nothing on this map has that name. You can also give a latitude and a longitude.";
    const { layer, features, name } = found;
    this.mark(features.flatMap((feature) => layer.outlineOf(feature)));
    if (features.length === 1 && !layer.base) this.onSelect({ layer, feature: features[0] });
    return `Showing ${name}.`;
  }

  /** The first name that `matches`, with all the features of its layer that share it. */
  find(matches) {
    for (const layer of this.layers.toReversed()) {
      for (const [, column] of layer.details.filter(([name]) => layer.searched.includes(name))) {
        const name = column.find((text) => matches(text.toLowerCase()));
        if (name) return { layer, name, features: [...column.keys()].filter((feature) => column[feature] === name) };
      }
    }
  }

  /** People write either number first, so unless letters say which is which, the reading nearer to the data wins. */
  goToPoint([, first, firstSide, second, secondSide]) {
    const [a, b] = [[first, firstSide], [second, secondSide]].map(([degrees, side]) => (/[SW]/i.test(side) ? -Math.abs(degrees) : +degrees));
    const readings = [/[EW]/i.test(firstSide) ? [] : [[b, a]], /[NS]/i.test(firstSide) ? [] : [[a, b]]].flat();
    const points = readings.filter(([lon, lat]) => Math.abs(lon) <= 180 && Math.abs(lat) < 90).map(([lon, lat]) => [lon, northing(lat)]);
    if (!points.length) return "Latitudes run from -90 to 90, and longitudes from -180 to 180.";
    const away = ([x, y]) => Math.hypot(x - this.home[0], y - this.home[1]);
    const [point] = points.sort((p, q) => away(p) - away(q));
    this.mark([point]);
    this.onSelect(this.hit({ pixel: this.camera.toPixel(point), type: "mouse" }));
    return `Showing ${coordinatesText(point)}.`;
  }
}

window.map = new OfflineMap();
