// A lesson page: brings its figures and questions to life.
import { Figure } from "./figure.js";

for (const root of document.querySelectorAll("[data-figure]")) new Figure(root);

for (const question of document.querySelectorAll(".question")) {
  question.addEventListener("change", ({ target }) => {
    const feedback = question.querySelector(".feedback");
    feedback.textContent = target.dataset.feedback;
    feedback.dataset.good = target.hasAttribute("data-right");
  });
}
