// The row under the pointer: its name and values beside it, and a ring round it in every panel.
import { html } from "./dom.js";

const OFFSET = 16;

export class Tip {
  row = null;

  constructor(root) {
    this.root = root;
    this.card = root.querySelector(".tip");
  }

  hide() {
    this.card.hidden = true;
    this.root.querySelectorAll(".ring").forEach((ring) => ring.remove());
  }

  show({ name, values, places }, pointer) {
    this.hide();
    const pairs = values.flatMap(([column, cell]) => [html("dt", {}, column), html("dd", {}, cell)]);
    this.card.replaceChildren(html("b", {}, name), html("dl", {}, ...pairs));
    this.card.hidden = false;
    const [bounds, size] = [this.root.getBoundingClientRect(), this.card.getBoundingClientRect()];
    const beside = (at, length, limit) => (at + OFFSET + length < limit ? at + OFFSET : Math.max(0, at - OFFSET - length));
    const left = beside(pointer.clientX, size.width, bounds.right) - bounds.left;
    const top = beside(pointer.clientY, size.height, Math.min(bounds.bottom, innerHeight)) - bounds.top;
    this.card.style.translate = `${left}px ${top}px`;

    for (const { plot } of this.root.querySelectorAll(".plot")) {
      const [x, y] = places[plot.scene.name] ?? [null, null];
      if (x === null || y === null) continue;
      const ring = plot.area.appendChild(html("div", { class: "ring" }));
      ring.style.translate = `${plot.x.pixel(plot.x.clamp(x))}px ${plot.y.pixel(plot.y.clamp(y))}px`;
    }
  }
}
