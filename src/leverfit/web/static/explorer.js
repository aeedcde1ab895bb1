// The explorer. Python keeps which rows are left out, and answers each step with all there is to show.
import { Queue } from "./channel.js";
import { html, reconcile } from "./dom.js";
import { showCoefficients, showFindings, showRows } from "./lists.js";
import { Plot } from "./plot.js";
import { listenForPointing } from "./pointing.js";
import { Readout } from "./readout.js";
import { Tip } from "./tip.js";

export class Explorer {
  /** `ask(message)` resolves to Python's reply. */
  constructor(root, ask) {
    Object.assign(this, { root, ask, queue: new Queue(root), tip: new Tip(root), readout: new Readout() });
    this.lead = this.#createPlot();
    this.find(".lead-plot").append(this.lead.root);
    this.find(".main").append(this.readout.root);

    const presses = { copy: () => this.#copy(), download: () => this.#download() };
    for (const button of root.querySelectorAll("[data-press]")) {
      const name = button.dataset.press;
      const press = presses[name] ?? (() => this.send({ ask: name }));
      button.addEventListener("click", () => button.ariaDisabled === "true" || press());
    }
    this.find("select").addEventListener("change", ({ target }) => this.send({ ask: "term", term: +target.value }));
    this.find(".own-line").addEventListener("change", () => this.send({ ask: "own_line" }));

    // The plots come first. The audit can take seconds on long data, so it does not hold up the queue.
    this.send({ ask: "view" });
    this.queue.add(() => void this.#audit());
  }

  async #audit() {
    try {
      await this.ask({ ask: "audit" });
      this.send({ ask: "view" });
    } catch (error) {
      this.find(".findings").textContent = `There is no audit. ${error.message}`;
    }
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  send(message) {
    this.queue.add(async () => this.#show(await this.ask(message)));
  }

  #show(view) {
    for (const [name, text] of Object.entries(view.texts)) this.find(`[data-text=${name}]`).textContent = text;
    for (const [name, able] of Object.entries(view.can)) this.find(`[data-press=${name}]`).ariaDisabled = !able;
    this.find("[data-press=copy]").textContent = "Copy command";
    this.find(".term").hidden = view.terms.length < 2;
    reconcile(this.find("select"), view.terms, () => html("option"), (option, [value, text]) =>
      Object.assign(option, { value, text, selected: value === view.term }),
    );
    this.#showLead(view.lead);
    const panels = this.find(".panels");
    reconcile(panels, view.panels, () => this.#createPlot().root, () => {});
    view.panels.forEach((scene, at) => panels.children[at].plot.show(scene));
    showCoefficients(this.find(".coefficients"), view.coefficients);
    showRows(this.find(".row-list"), view.rows, (row) => this.send({ ask: "toggle", row }));
    if (view.findings) showFindings(this.find(".findings"), view.findings, (message) => this.send(message));
    this.find(".notes").replaceChildren(...view.notes.map((note) => html("li", {}, note)));
  }

  #showLead({ scene, readout }) {
    this.lead.show(scene);
    this.find(".own-line").checked = Boolean(readout);
    this.find("[data-press=best]").hidden = this.readout.root.hidden = !readout;
    if (readout) this.readout.show(readout);
  }

  #createPlot() {
    const plot = new Plot((event, kind) =>
      this.queue.add(async () => this.#showLead(await this.ask({ ask: "move", ...event() })), kind),
    );
    listenForPointing(plot, {
      hover: (row, pointer) => this.#hover(row, pointer),
      click: (row) => this.send({ ask: "toggle", row }),
      brush: (box) => this.send({ ask: "brush", panel: plot.scene.name, box }),
    });
    return plot;
  }

  #hover(row, pointer) {
    if (row === this.tip.row) return;
    this.tip.row = row;
    if (row === null) return this.tip.hide();
    this.queue.add(async () => {
      const details = await this.ask({ ask: "row", row });
      if (this.tip.row === row) this.tip.show(details, pointer);
    }, "hover");
  }

  async #copy() {
    const command = this.find("[data-text=command]");
    // Where the browser keeps the clipboard from the page, the selection is there to copy by hand.
    getSelection().selectAllChildren(command);
    const copied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
    this.find("[data-press=copy]").textContent = copied ? "Copied" : "Selected: now copy it";
  }

  #download() {
    this.queue.add(async () => {
      const href = URL.createObjectURL(new Blob([await this.ask({ ask: "download" })], { type: "text/csv" }));
      html("a", { href, download: "left-out.csv" }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  }
}
