// Asking Python, one question at a time.

/** The answer to a message, from the server that sent this page. */
export async function askServer(message) {
  const response = await fetch("ask", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(message),
  }).catch(() => {
    throw new Error("Python is no longer running. Start leverfit again, and open the address it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Runs jobs in order. A job replaces a waiting one of its kind, so a drag never falls behind. */
export class Queue {
  #waiting = [];
  #running = false;

  /** `root` is marked busy while there is work; its `.problem` shows a job's failure. */
  constructor(root) {
    this.root = root;
  }

  add(job, kind) {
    if (kind && this.#waiting.at(-1)?.kind === kind) this.#waiting.pop();
    this.#waiting.push({ job, kind });
    if (!this.#running) this.#run();
  }

  async #run() {
    this.#running = this.root.toggleAttribute("data-busy", true);
    const problem = this.root.querySelector(".problem");
    while (this.#waiting.length) {
      try {
        await this.#waiting.shift().job();
        problem.textContent = "";
      } catch (error) {
        problem.textContent = error.message;
      }
    }
    this.#running = this.root.toggleAttribute("data-busy", false);
  }
}
