// Adds "tick all" and a count to lists with a bulk action. The forms work without it.
(() => {
  "use strict";

  const boxesOf = (form) => [...form.querySelectorAll(".tick input")];

  function recount() {
    for (const all of document.querySelectorAll("[data-tick-all]")) {
      const boxes = boxesOf(all.form);
      const ticked = boxes.filter((box) => box.checked).length;
      all.checked = ticked > 0 && ticked === boxes.length;
      all.indeterminate = ticked > 0 && !all.checked;
      all.parentElement.hidden = false;
      all.form.querySelector("[data-ticked]").textContent = ticked ? `${ticked} ticked` : "Tick all shown";
    }
  }

  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-tick-all]")) {
      for (const box of boxesOf(target.form)) box.checked = target.checked;
    }
    recount();
  });
  document.addEventListener("htmx:afterRequest", recount);
  window.addEventListener("pageshow", recount);
})();
