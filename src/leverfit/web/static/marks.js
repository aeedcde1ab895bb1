// The marks of a plot. Each is one SVG path, which keeps thousands of points quick to redraw.
import { svg } from "./dom.js";

const tenths = (pixel) => Math.round(pixel * 10) / 10;

// Outlines about the current point.
const SYMBOLS = {
  circle: (r) => `m${-r},0a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`,
  cross: (r) => `m${-r},${-r}l${2 * r},${2 * r}m0,${-2 * r}l${-2 * r},${2 * r}`,
  diamond: (r) => `m0,${-1.4 * r}l${1.4 * r},${1.4 * r}l${-1.4 * r},${1.4 * r}l${-1.4 * r},${-1.4 * r}z`,
};

/** The pieces that `draw` makes of each defined point, joined. */
function eachPoint(mark, x, y, draw) {
  const piece = (value, at) =>
    value === null || mark.y[at] === null ? "" : draw(tenths(x.pixel(value)), tenths(y.pixel(mark.y[at])), at);
  return mark.x.map(piece).join("");
}

const SHAPES = {
  dots(mark, x, y) {
    const symbol = SYMBOLS[mark.symbol](mark.size);
    return eachPoint(mark, x, y, (left, top) => `M${left},${top}${symbol}`);
  },
  curve: (mark, x, y) => eachPoint(mark, x, y, (left, top) => `L${left},${top}`).replace("L", "M"),
  stems: (mark, x, y) => eachPoint(mark, x, y, (left, top, at) => `M${left},${top}V${y.pixel(mark.to[at])}`),
  // The side is the stem's length in pixels, so a square is square whatever the axes.
  squares: (mark, x, y) =>
    eachPoint(mark, x, y, (left, top, at) => {
      const side = tenths(y.pixel(mark.to[at]) - top);
      return `M${left},${top}v${side}h${side * mark.lean}v${-side}z`;
    }),
  // Runs of equally dense cells, as [row, first column, length].
  cells(mark, x, y) {
    const [width, height] = [(x.end - x.start) / mark.grid[1], (y.end - y.start) / mark.grid[0]];
    const run = ([row, column, length]) => {
      const [left, right] = [column, column + length].map((edge) => Math.round(x.start + edge * width));
      const [bottom, top] = [row, row + 1].map((edge) => Math.round(y.start + edge * height));
      return `M${left},${bottom}H${right}V${top}H${left}z`;
    };
    return mark.runs.map(run).join("");
  },
};

export function markAttributes(mark, x, y) {
  return { class: `${mark.shape} ${mark.style}`, d: SHAPES[mark.shape](mark, x, y) };
}

/** A small sample of a mark, for the legend. */
export function drawKey(mark) {
  const samples = { curve: "M0,7H20", stems: "M10,0V14", squares: "M4,1h12v12H4z", cells: "M4,1h12v12H4z" };
  const d = samples[mark.shape] ?? `M10,7${SYMBOLS[mark.symbol](Math.min(mark.size, 5))}`;
  return svg("svg", { width: 20, height: 14, "aria-hidden": "true" }, svg("path", { class: `${mark.shape} ${mark.style}`, d }));
}
