// A picture on a canvas that zooms and pans, by mouse or by touch.
//
// A tool does the rest, in the picture's own pixels. `reach` is how near counts as on something.
//   tap(point, reach, event)
//   grab(point, reach, event)   returns {move(point), drop(), cancel()}, or nothing to pan
//   hover(point, reach, event)  returns a cursor; the point is null once the pointer has left
//   paint(context)              draws in CSS pixels, with `toScreen`

const MARGIN = 14;
const MAX_ZOOM = 24;
const ZOOM_STEP = 1.5;

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** The index of the point that is nearest to `to` and within `reach`, or -1. */
export function nearest(points, to, reach) {
  let best = -1;
  points.forEach((point, index) => {
    const gap = distance(point, to);
    if (gap <= reach) [best, reach] = [index, gap];
  });
  return best;
}

export async function loadImage(url) {
  const image = new Image();
  image.src = url;
  await image.decode();
  return image;
}

export class Viewport {
  image = null;
  size = [1, 1];
  scale = 1;
  origin = [0, 0];
  #zoom = 1;
  #pointers = new Map();
  #gesture = null;
  #queued = false;

  constructor(canvas, tool) {
    Object.assign(this, { canvas, tool, context: canvas.getContext("2d") });
    new ResizeObserver(() => this.#place()).observe(canvas);
    canvas.addEventListener("pointerdown", (event) => this.#down(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => this.#up(event));
    canvas.addEventListener("pointercancel", (event) => this.#up(event));
    canvas.addEventListener("pointerleave", (event) => this.#hover(null, event));
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    for (const button of canvas.parentElement.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => this.zoom(button.dataset.zoom));
    }
  }

  get busy() {
    return this.#gesture !== null;
  }

  /** Starts with the whole picture in view, so that nobody confirms a frame by one corner. */
  show(image, size = this.size) {
    this.#gesture?.drag?.cancel();
    this.#gesture = null;
    Object.assign(this, { image, size });
    this.zoom("fit");
  }

  zoom(how) {
    const middle = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
    this.#zoomAbout(middle, { in: ZOOM_STEP, out: 1 / ZOOM_STEP, fit: 0 }[how]);
  }

  toScreen([x, y]) {
    return [this.origin[0] + x * this.scale, this.origin[1] + y * this.scale];
  }

  /** The nearest point in the picture, to a tenth of a pixel, as the server keeps it. */
  inside(point) {
    return point.map((v, axis) => Math.round(10 * Math.min(Math.max(v, 0), this.size[axis] - 0.1)) / 10);
  }

  redraw() {
    if (this.#queued) return;
    this.#queued = true;
    requestAnimationFrame(() => {
      this.#queued = false;
      this.#paint();
    });
  }

  #paint() {
    const { canvas, context } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const pixels = [width, height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    if (!this.image || !width) return;
    this.cover(this.image);
    context.save();
    this.tool.paint(context);
    context.restore();
  }

  /** Draw an image or a canvas over the whole picture. */
  cover(layer) {
    this.context.drawImage(layer, ...this.origin, ...this.size.map((side) => side * this.scale));
  }

  #toPicture(at) {
    return at.map((value, axis) => (value - this.origin[axis]) / this.scale);
  }

  #zoomAbout(at, factor) {
    const fixed = this.#toPicture(at);
    this.#zoom = Math.min(Math.max(this.#zoom * factor, 1), MAX_ZOOM);
    this.#place();
    this.origin = at.map((value, axis) => value - fixed[axis] * this.scale);
    this.#place();
  }

  /** However it is zoomed and panned, the picture covers the place that it takes when it fits. */
  #place() {
    const room = [this.canvas.clientWidth, this.canvas.clientHeight];
    if (!room[0]) return;
    const fitted = Math.min(...room.map((side, axis) => (side - 2 * MARGIN) / this.size[axis]));
    this.scale = this.#zoom * fitted;
    this.origin = this.origin.map((value, axis) => {
      const centred = (room[axis] - this.size[axis] * fitted) / 2;
      return Math.min(centred, Math.max(centred - this.size[axis] * (this.scale - fitted), value));
    });
    this.redraw();
  }

  #at(event) {
    const box = this.canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  #reach(event) {
    return (event.pointerType === "touch" ? 18 : 9) / this.scale;
  }

  #wheel(event) {
    event.preventDefault();
    // A pinch on a trackpad comes as small steps with Ctrl held.
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    this.#zoomAbout(this.#at(event), Math.exp(-Math.max(-150, Math.min(150, pixels)) / 400));
  }

  #down(event) {
    if (!this.image || event.button > 1) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.#at(event));
    this.#gesture?.drag?.cancel();
    const pans = this.#pointers.size > 1 || event.button === 1;
    this.#gesture = { start: this.#at(event), moved: pans };
  }

  #move(event) {
    const [at, last, gesture] = [this.#at(event), this.#pointers.get(event.pointerId), this.#gesture];
    if (!last || !gesture) return this.#hover(this.#toPicture(at), event);
    if (!gesture.moved) {
      if (distance(at, gesture.start) < (event.pointerType === "touch" ? 10 : 4)) return;
      gesture.moved = true;
      gesture.drag = this.tool.grab(this.#toPicture(gesture.start), this.#reach(event), event);
    }
    this.#pointers.set(event.pointerId, at);
    if (gesture.drag) gesture.drag.move(this.#toPicture(at));
    else this.#pan(event.pointerId, last, at);
    this.redraw();
  }

  /** One pointer pans. With two, the picture stays under both. */
  #pan(id, last, at) {
    const other = [...this.#pointers].find(([key]) => key !== id)?.[1];
    if (other) this.#zoomAbout(other, distance(at, other) / (distance(last, other) || 1));
    else this.origin = this.origin.map((value, axis) => value + at[axis] - last[axis]);
    this.#place();
  }

  #up(event) {
    const gesture = this.#gesture;
    if (!this.#pointers.delete(event.pointerId) || this.#pointers.size || !gesture) return;
    this.#gesture = null;
    if (event.type === "pointercancel") gesture.drag?.cancel();
    else if (gesture.moved) gesture.drag?.drop();
    else this.tool.tap(this.#toPicture(gesture.start), this.#reach(event), event);
    this.redraw();
  }

  #hover(point, event) {
    if (this.image) this.canvas.style.cursor = this.tool.hover(point, this.#reach(event), event);
  }
}
