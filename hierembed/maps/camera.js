// Which part of the world is in view, and moving it by mouse, touch and keyboard.
// Positions are on "the plane": x is longitude, and y is Web Mercator's northing in the same unit.
"use strict";

const WORLD_PX = 512; // the width of the whole world at zoom 0
const LEAST_ZOOM = 0;
const MOST_ZOOM = 20;
const MOST_FITTED_ZOOM = 15.5;
const FIT_MARGIN_PX = 28;
const TAP_PX = 6; // a pointer that moves further than this is dragging
const WHEEL_PX_A_ZOOM = 250;
const KEY_STEP_PX = 60;
const FINE_KEY_STEP_PX = 5;
const ARROW_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": 1, "=": 1, "-": -1 };
const METRES_A_DEGREE = 111195;

const radians = (degrees) => (degrees * Math.PI) / 180;
const northing = (lat) => (Math.asinh(Math.tan(radians(lat))) * 180) / Math.PI;
const latitudeOf = (y) => (Math.atan(Math.sinh(radians(y))) * 180) / Math.PI;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** Pixels are CSS pixels from the top left corner of `surface`. `onMove` is called after every change. */
class Camera {
  x = 0;
  y = 0;
  zoom = 1;
  pointers = new Map(); // the fingers or mouse buttons that are down, each with its pixel

  constructor(surface, onMove) {
    Object.assign(this, { surface, onMove });
  }

  get size() {
    return [Math.max(this.surface.clientWidth, 1), Math.max(this.surface.clientHeight, 1)];
  }

  get middle() {
    return this.size.map((px) => px / 2);
  }

  get degreesAPx() {
    return 360 / (WORLD_PX * 2 ** this.zoom);
  }

  get metresAPx() {
    return METRES_A_DEGREE * Math.cos(radians(latitudeOf(this.y))) * this.degreesAPx;
  }

  toPixel([x, y]) {
    const [across, down] = this.middle;
    return [across + (x - this.x) / this.degreesAPx, down - (y - this.y) / this.degreesAPx];
  }

  toPlane([left, top]) {
    const [across, down] = this.middle;
    return [this.x + (left - across) * this.degreesAPx, this.y - (top - down) * this.degreesAPx];
  }

  pixelOf({ clientX, clientY }) {
    const { left, top } = this.surface.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  /** Put a point of the plane under a pixel. */
  place([x, y], [left, top] = this.middle, zoom = this.zoom) {
    const [across, down] = this.middle;
    this.zoom = clamp(zoom, LEAST_ZOOM, MOST_ZOOM);
    this.x = clamp(x - (left - across) * this.degreesAPx, -180, 180);
    this.y = clamp(y + (top - down) * this.degreesAPx, -180, 180);
    this.onMove();
  }

  zoomBy(steps, pixel = this.middle) {
    this.place(this.toPlane(pixel), pixel, this.zoom + steps);
  }

  /** Show these bounds of the plane whole, clear of the `coveredPx` at the right. */
  fit([west, south, east, north], coveredPx = 0) {
    const [width, height] = [this.size[0] - coveredPx, this.size[1]];
    const room = [width, height].map((px) => Math.max(px - 2 * FIT_MARGIN_PX, px / 2));
    const degreesAPx = Math.max((east - west) / room[0], (north - south) / room[1]);
    const zoom = Math.min(Math.log2(360 / WORLD_PX / degreesAPx), MOST_FITTED_ZOOM);
    this.place([(west + east) / 2, (south + north) / 2], [width / 2, height / 2], zoom);
  }

  /** Follow drags, pinches and the wheel. A press that stays where it began is passed to `onTap`. */
  followPointers(onTap) {
    let pressedAt;
    this.surface.onpointerdown = (event) => {
      if (event.button) return;
      this.surface.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, this.pixelOf(event));
      pressedAt = this.pointers.size === 1 ? this.pixelOf(event) : undefined;
    };
    this.surface.addEventListener("pointermove", (event) => {
      if (!this.pointers.has(event.pointerId)) return;
      const pixel = this.pixelOf(event);
      if (pressedAt && Math.hypot(pixel[0] - pressedAt[0], pixel[1] - pressedAt[1]) < TAP_PX) return;
      pressedAt = undefined;
      const before = this.grip();
      this.pointers.set(event.pointerId, pixel);
      const after = this.grip();
      this.place(this.toPlane(before.middle), after.middle, this.zoom + Math.log2(after.spread / before.spread));
    });
    this.surface.onpointerup = this.surface.onpointercancel = (event) => {
      if (!this.pointers.delete(event.pointerId)) return;
      if (pressedAt && event.type === "pointerup") onTap(event);
      else this.onMove();
    };
    const onWheel = (event) => {
      event.preventDefault();
      this.zoomBy(clamp(-event.deltaY / WHEEL_PX_A_ZOOM, -1, 1), this.pixelOf(event));
    };
    this.surface.addEventListener("wheel", onWheel, { passive: false });
    this.surface.ondblclick = (event) => this.zoomBy(1, this.pixelOf(event));
  }

  /** The pixel between the first two pointers, and how far apart they are. */
  grip() {
    const [first, second = first] = this.pointers.values();
    const spread = Math.hypot(first[0] - second[0], first[1] - second[1]) || 1;
    return { middle: [(first[0] + second[0]) / 2, (first[1] + second[1]) / 2], spread };
  }

  /** Pan or zoom for a key. False if it is not one of the camera's keys. */
  followKey({ key, shiftKey }) {
    if (key in ZOOM_KEYS) this.zoomBy(ZOOM_KEYS[key]);
    else if (key in ARROW_KEYS) {
      const step = shiftKey ? FINE_KEY_STEP_PX : KEY_STEP_PX;
      this.place([this.x, this.y], this.middle.map((px, axis) => px + step * ARROW_KEYS[key][axis]));
    } else return false;
    return true;
  }
}
