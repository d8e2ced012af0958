// Marks on the picture. They have a dark rim, so they show on any footage and in either theme.

export const COLOURS = { proposed: "#ffd43b", confirmed: "#51e898", doomed: "#ff6b6b", faint: "#ffffff" };
const RIM = "#000000b0";
const sprites = new Map();

/** A ring, drawn once. Copying it is several times faster than stroking a circle. */
function sprite(colour, radius) {
  const key = `${colour} ${radius} ${devicePixelRatio}`;
  if (!sprites.has(key)) {
    const side = 2 * Math.ceil((radius + 3) * devicePixelRatio);
    const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
    const context = canvas.getContext("2d");
    context.translate(side / 2, side / 2);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.arc(0, 0, radius, 0, 2 * Math.PI);
    stroke(context, colour, radius > 4 ? 2 : 1.25);
    sprites.set(key, canvas);
  }
  return sprites.get(key);
}

export function rings(view, points, colour, radius) {
  const [image, { context, canvas }] = [sprite(colour, radius), view];
  context.save();
  context.resetTransform();
  for (const point of points) {
    const [x, y] = view.toScreen(point).map((v) => Math.round(v * devicePixelRatio - image.width / 2));
    const visible = x > -image.width && y > -image.width && x < canvas.width && y < canvas.height;
    if (visible) context.drawImage(image, x, y);
  }
  context.restore();
}

export function stroke(context, colour, width) {
  Object.assign(context, { lineJoin: "round", lineCap: "round", strokeStyle: RIM, lineWidth: width + 2 });
  context.stroke();
  Object.assign(context, { strokeStyle: colour, lineWidth: width });
  context.stroke();
}

/** Begin a path through points of the screen. */
export function trace(context, points, closed = false) {
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  if (closed) context.closePath();
}

export function contains(corners, [x, y]) {
  let inside = false;
  corners.forEach(([x1, y1], index) => {
    const [x2, y2] = corners.at(index - 1);
    if (y1 > y !== y2 > y && x < x1 + ((x2 - x1) * (y - y1)) / (y2 - y1)) inside = !inside;
  });
  return inside;
}

/** Darken what lies outside all of the polygons. */
export function dimOutside(view, polygons) {
  if (!polygons.length) return;
  const shrink = Math.min(1, 1000 / Math.max(...view.size));
  [shade.width, shade.height] = view.size.map((side) => Math.ceil(side * shrink));
  const context = shade.getContext("2d");
  context.fillStyle = "#00000090";
  context.fillRect(0, 0, shade.width, shade.height);
  context.scale(shrink, shrink);
  Object.assign(context, { globalCompositeOperation: "destination-out", fillStyle: "#000" });
  for (const corners of polygons) {
    trace(context, corners, true);
    context.fill();
  }
  view.cover(shade);
}
const shade = document.createElement("canvas");

/** A name on a small plate, centred on a point of the screen. */
export function plate(context, text, [x, y], colour) {
  Object.assign(context, { font: "600 13px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  const width = Math.min(context.measureText(text).width, 240);
  context.beginPath();
  context.roundRect(x - width / 2 - 7, y - 11, width + 14, 22, 6);
  context.fillStyle = colour;
  context.fill();
  context.fillStyle = "#111";
  context.fillText(text, x, y + 1, width);
}

/** A glow over the places where heads were seen, which are given as shares of the frame. */
export function headMap(heads, size) {
  const [width, height] = size.map((side) => Math.ceil((240 * side) / Math.max(...size)));
  const [sums, spread] = [new Float32Array(width * height), 3];
  for (const [u, v] of heads) {
    const [left, top] = [Math.floor(u * width), Math.floor(v * height)];
    for (let y = Math.max(0, top - 3 * spread); y <= Math.min(height - 1, top + 3 * spread); y++) {
      for (let x = Math.max(0, left - 3 * spread); x <= Math.min(width - 1, left + 3 * spread); x++) {
        sums[y * width + x] += Math.exp(-((x - left) ** 2 + (y - top) ** 2) / (2 * spread ** 2));
      }
    }
  }
  // Scaled by a high quantile and not by the peak, which one seated person would set.
  const lit = sums.filter((sum) => sum > 0.1).sort();
  const full = Math.max(1.5, lit[Math.floor(0.95 * lit.length)] ?? 0);
  const pixels = new ImageData(width, height);
  sums.forEach((sum, index) => {
    const level = Math.min(1, Math.sqrt(sum / full));
    pixels.data.set([255, 40 + 170 * level ** 2, 110 - 90 * level, 165 * level], 4 * index);
  });
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}
