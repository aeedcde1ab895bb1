// Labels beside points. Each takes a free place near its point, or is left out: labels never collide.
import { svg } from "./dom.js";

const LINE = 14;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = '12px -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif';

export const textWidth = (text) => ruler.measureText(text).width;

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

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

/** Text for `labels`, earlier ones first, covering as few of the `obstacles` (pixels) as it can. */
export function drawLabels(labels, obstacles, x, y) {
  const taken = [];
  const inside = (box) => box.left >= x.start && box.right <= x.end && box.top >= y.end && box.bottom <= y.start;
  const covered = (box) =>
    obstacles.filter(([left, top]) => overlap(box, { left: left - 4, right: left + 4, top: top - 4, bottom: top + 4 }));
  return labels.flatMap((label) => {
    const places = [...placesAround(x.pixel(label.x), y.pixel(label.y), textWidth(label.text), label.gap)];
    const free = places.filter((box) => inside(box) && !taken.some((other) => overlap(box, other)));
    const [box] = free.map((box) => ({ ...box, cost: covered(box).length })).sort((a, b) => a.cost - b.cost);
    if (!box) return [];
    taken.push(box);
    return svg("text", { class: `label ${label.style}`, x: box.left, y: box.bottom - 3 }, label.text);
  });
}
