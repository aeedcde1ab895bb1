// A figure's numbers and verdict, for the eye at once and for screen readers when the reader pauses.
import { html, reconcile, write } from "./dom.js";

const PAUSE = 400;

export class Readout {
  #timer;

  constructor() {
    this.values = html("dl");
    this.badge = html("p", { class: "badge" });
    this.remark = html("p", { class: "remark" });
    this.spoken = html("p", { class: "spoken", role: "status" });
    this.root = html("div", { class: "readout" }, this.values, this.badge, this.remark, this.spoken);
  }

  show({ values, badge, remark }) {
    const opening = !this.values.children.length;
    const pairs = Object.entries(values);
    reconcile(this.values, pairs, () => html("div", {}, html("dt"), html("dd")), (pair, texts) =>
      texts.forEach((text, at) => write(pair.children[at], text)),
    );
    write(this.badge, badge?.text ?? "");
    this.badge.dataset.good = badge?.good;
    write(this.remark, remark);
    if (opening) return;
    const words = [...pairs.map((pair) => pair.join(" ")), badge?.text, remark].filter(Boolean).join(", ");
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => (this.spoken.textContent = words), PAUSE);
  }
}
