// The explorer's tables and findings.
import { html } from "./dom.js";

const tableHead = (names) => html("thead", {}, html("tr", {}, ...names.map((name) => html("th", { scope: "col" }, name))));

function tableRow([first, ...cells], attributes = {}) {
  return html("tr", attributes, html("th", { scope: "row" }, first), ...cells.map((cell) => html("td", {}, cell)));
}

/** Rebuild `parent`, and give the focus back to the control with the same `data-key`. */
function rebuild(parent, ...children) {
  const key = parent.querySelector(":focus")?.dataset.key;
  parent.replaceChildren(...children);
  parent.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
}

export function showCoefficients(table, { header, terms, model }) {
  const rows = terms.map(({ cells, change }) =>
    tableRow([html("span", {}, cells[0], change && html("em", {}, change)), ...cells.slice(1)]),
  );
  table.replaceChildren(tableHead(header), html("tbody", {}, ...rows), html("tfoot", {}, ...model.map((cells) => tableRow(cells))));
}

export function showRows(table, { header, rows }, toggle) {
  const body = rows.map(({ row, name, out, cells }) => {
    const box = html("input", { type: "checkbox", checked: out, "data-key": row, "aria-label": `Leave out ${name}`, onchange: () => toggle(row) });
    return tableRow([html("label", {}, box, name), ...cells], { class: out && "out" });
  });
  rebuild(table, tableHead(header), html("tbody", {}, ...body));
}

export function showFindings(list, findings, send) {
  const entry = ({ message, command, serious, rows, selected, out, finding }) => {
    const button = (ask, label, attributes) =>
      html("button", { type: "button", "data-key": ask + finding, onclick: () => send({ ask, finding }), ...attributes }, label);
    const buttons = [
      button("select", `Show ${rows}`, { "aria-pressed": String(selected) }),
      button("drop", "Leave out", { "aria-disabled": String(out) }),
    ];
    return html(
      "div",
      { class: serious ? "finding serious" : "finding" },
      html("p", {}, serious && html("b", {}, "Serious. "), message),
      command && html("code", {}, ...command.split(/(?<= )/).map((word) => html("span", {}, word))),
      rows && html("div", { class: "buttons" }, ...buttons),
    );
  };
  rebuild(list, ...findings.map(entry));
}
