// Keeps what was typed across a login. When a page is left, its edited fields go to this tab's
// sessionStorage. The next page under the same login drops them; under a new login of the same
// person, the page that they came from gets them back. Passwords, codes and files are never kept.
(() => {
  "use strict";

  const KEY = "runsconsole-draft";
  const { user, login, posted } = document.body.dataset;
  if (!login) return;
  const address = location.pathname + location.search;
  const ticks = (field) => ["checkbox", "radio"].includes(field.type);
  const edited = new WeakSet();
  let loggingOut = false;

  // By a key that finds the field again. One that two fields share would be a guess, and is left out.
  function fields() {
    const found = new Map();
    for (const field of document.querySelectorAll("input[name], textarea[name], select[name]")) {
      const kept = !["hidden", "password", "file"].includes(field.type) && field.autocomplete !== "one-time-code";
      if (!kept || field.form?.getAttribute("method") !== "post") continue;
      const key = JSON.stringify([field.form.getAttribute("action"), field.name, field.id, ticks(field) && field.value]);
      found.set(key, found.has(key) ? null : field);
    }
    return new Map([...found].filter(([, field]) => field));
  }

  function keep() {
    // A form that came back with errors holds earlier typing in all its fields.
    const typed = [...fields()].filter(([, field]) => posted !== undefined || edited.has(field));
    const values = typed.map(([key, field]) => [key, ticks(field) ? field.checked : field.value]);
    if (loggingOut) sessionStorage.removeItem(KEY);
    else if (values.length) sessionStorage.setItem(KEY, JSON.stringify({ user, login, address, values }));
  }

  function restore() {
    const draft = JSON.parse(sessionStorage.getItem(KEY));
    if (!draft) return;
    const interrupted = draft.user === user && draft.login !== login;
    if (interrupted && draft.address !== address) return;
    sessionStorage.removeItem(KEY);
    const here = fields();
    for (const [key, value] of interrupted ? draft.values : []) {
      const field = here.get(key);
      if (!field) continue;
      field[ticks(field) ? "checked" : "value"] = value;
      edited.add(field);
      for (let fold = field; (fold = fold.parentElement.closest("details")); ) fold.open = true;
      document.getElementById("draft-restored").hidden = false;
    }
  }

  document.addEventListener("input", ({ target }) => edited.add(target));
  document.addEventListener("submit", ({ target }) => { loggingOut = target.matches(".account"); });
  addEventListener("pagehide", keep);
  restore();
})();
