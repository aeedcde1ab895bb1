// Labels beside points. Each takes a free place near its point, or is left out: labels never collide.
import { svg } from "./dom.js";

const LINE = 14;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = '12px -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif';

export const textWidth = (text) => ruler.measureText(text).width;

const overlap = (a, b) => a.left < b.right + 3 && b.left < a.right + 3 && a.top < b.bottom && b.top < a.bottom;

const DIRECTIONS = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]];

/** Boxes all round the point; with no gap, the one centred on it. */
function* placesAround(x, y, width, gap) {
  for (const [across, down] of gap ? DIRECTIONS : [[0, 0]]) {
    const reach = across && down ? gap * 0.7 : gap;
    const left = x - width / 2 + across * (width / 2 + reach);
    const top = y - LINE / 2 + down * (LINE / 2 + reach);
    yield { left, top, right: left + width, bottom: top + LINE };
  }
}

const pixels = (points, x, y) => points.map((point) => [x.pixel(point[0]), y.pixel(point[1])]);

const distanceTo = (box, [x, y]) =>
  Math.hypot(Math.max(box.left - x, 0, x - box.right), Math.max(box.top - y, 0, y - box.bottom));

const covered = (box, points, reach) => points.filter((point) => distanceTo(box, point) < reach).length;

/** Points all along a straight line or the stems of a mark. */
function trace({ shape, x, y, to }) {
  const along = (x0, y0, x1, y1, steps) =>
    Array.from({ length: steps }, (_, step) => [x0 + ((x1 - x0) * step) / steps, y0 + ((y1 - y0) * step) / steps]);
  if (shape === "stems") return x.flatMap((value, at) => along(value, y[at], value, to[at], 10));
  return shape === "curve" && x.length === 2 ? along(x[0], y[0], x[1], y[1], 60) : [];
}

/** Text for a scene's labels, earlier ones first. A label is nearest to its own dot, and crosses few lines. */
export function drawLabels({ labels, marks }, x, y) {
  const dotted = marks.filter((mark) => mark.shape === "dots");
  const dots = pixels(dotted.flatMap((mark) => mark.x.map((value, at) => [value, mark.y[at]])), x, y);
  const lines = pixels(marks.flatMap(trace), x, y);
  const taken = [];
  const isFree = (box, gap) =>
    box.left >= x.start && box.right <= x.end && box.top >= y.end && box.bottom <= y.start &&
    !taken.some((other) => overlap(box, other)) && !covered(box, dots, Math.min(Math.max(0.9 * gap, 1), 9));
  return labels.flatMap((label) => {
    const places = [...placesAround(x.pixel(label.x), y.pixel(label.y), textWidth(label.text), label.gap)];
    const free = places.filter((box) => isFree(box, label.gap));
    const [box] = free.sort((a, b) => covered(a, lines, 2) - covered(b, lines, 2));
    if (!box) return [];
    taken.push(box);
    return svg("text", { class: `label ${label.style}`, x: box.left, y: box.bottom - 3 }, label.text);
  });
}
