// Pointing in a panel: hovering over a row, clicking it, or brushing a box round several.
import { html } from "./dom.js";

const REACH = { mouse: 12, pen: 12, touch: 22 };
const SMALLEST_BRUSH = 6;

function nearestRow(plot, event) {
  const [left, top] = plot.pixelOf(event);
  let [best, least] = [null, REACH[event.pointerType] ?? REACH.mouse];
  for (const mark of plot.scene.marks)
    mark.rows?.forEach((row, at) => {
      const distance = Math.hypot(plot.x.pixel(mark.x[at]) - left, plot.y.pixel(mark.y[at]) - top);
      if (distance < least) [best, least] = [row, distance];
    });
  return best;
}

/** Calls `hover(row or null, event)`, `click(row)` and `brush([x low, x high, y low, y high])`. */
export function listenForPointing(plot, { hover, click, brush }) {
  const box = plot.area.appendChild(html("div", { class: "brush", hidden: true }));
  let anchor = null;
  const spans = (event) => plot.pixelOf(event).map((pixel, axis) => [pixel, anchor[axis]].sort((a, b) => a - b));
  const listeners = {
    pointerdown(event) {
      if (event.button !== 0) return;
      anchor = plot.pixelOf(event);
      plot.picture.setPointerCapture(event.pointerId);
    },
    pointermove(event) {
      if (!anchor) return hover(nearestRow(plot, event), event);
      const [[left, right], [top, bottom]] = spans(event);
      if (Math.hypot(right - left, bottom - top) < SMALLEST_BRUSH) return;
      hover(null);
      box.hidden = false;
      Object.assign(box.style, { translate: `${left}px ${top}px`, width: `${right - left}px`, height: `${bottom - top}px` });
    },
    pointerup(event) {
      if (!anchor) return;
      const [across, down] = spans(event);
      const row = nearestRow(plot, event);
      hover(null);
      if (!box.hidden) brush([...across.map((at) => plot.x.value(at)), ...down.reverse().map((at) => plot.y.value(at))]);
      else if (row !== null) click(row);
    },
    lostpointercapture() {
      [anchor, box.hidden] = [null, true];
    },
    pointerleave: () => hover(null),
  };
  for (const [name, listener] of Object.entries(listeners)) plot.picture.addEventListener(name, listener);
}
