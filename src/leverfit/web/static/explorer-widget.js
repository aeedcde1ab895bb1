// The explorer in a notebook, where its questions travel to the kernel as widget messages.
import { Explorer } from "./explorer.js";

function render({ model, el }) {
  const waiting = new Map();
  const receive = ({ id, reply, error }) => {
    // Every view of the widget hears every reply.
    const promise = waiting.get(id);
    waiting.delete(id);
    if (error) promise?.reject(new Error(error));
    else promise?.resolve(reply);
  };
  const ask = (message) =>
    new Promise((resolve, reject) => {
      const id = Math.random();
      waiting.set(id, { resolve, reject });
      model.send({ id, message });
    });
  model.on("msg:custom", receive);
  el.classList.add("leverfit-app");
  el.innerHTML = model.get("_markup");
  new Explorer(el.querySelector(".explorer"), ask);
  return () => model.off("msg:custom", receive);
}

export default { render };
