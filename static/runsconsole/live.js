// Live regions. htmx polls; the answer is patched into the page rather than swapped in, so that
// focus, selections, scroll positions, open <details> and half-filled forms all survive.
(() => {
  "use strict";

  // An option is known by its value, so that a list which changes never changes what was chosen.
  const idOf = (node) =>
    node.nodeName === "OPTION" ? `=${node.value}` : (node.getAttribute?.("id") ?? null);
  const alike = (a, b) => a.nodeName === b.nodeName && idOf(a) === idOf(b);

  function patchAttributes(old, fresh) {
    const readers = (name) => name === "open" && old.nodeName === "DETAILS";
    for (const { name } of [...old.attributes]) {
      if (!readers(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (!readers(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
  }

  function patchChildren(old, fresh) {
    const wanted = new Set([...fresh.children].map(idOf));
    for (const child of [...old.children]) {
      if (idOf(child) && !wanted.has(idOf(child))) child.remove();
    }
    let here = old.firstChild;
    for (const child of [...fresh.childNodes]) {
      let match = here;
      while (idOf(child) && match && !alike(match, child)) match = match.nextSibling;
      if (!match || !alike(match, child)) {
        old.insertBefore(child, here);
        continue;
      }
      // Moving the match would blur it, so what stands before it moves behind it instead.
      while (here !== match) {
        const next = here.nextSibling;
        old.append(here);
        here = next;
      }
      patch(match, child);
      here = match.nextSibling;
    }
    while (here) {
      const next = here.nextSibling;
      here.remove();
      here = next;
    }
  }

  function patch(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    } else if (!old.hasAttribute("data-keep") && !old.isEqualNode(fresh)) {
      patchAttributes(old, fresh);
      patchChildren(old, fresh);
    }
  }

  document.addEventListener("htmx:beforeRequest", (event) => {
    if (document.hidden && event.detail.elt.hasAttribute("data-live")) event.preventDefault();
  });

  document.addEventListener("htmx:afterRequest", ({ detail: { elt, xhr } }) => {
    if (!elt.hasAttribute("data-live") || xhr.getResponseHeader("HX-Redirect")) return;
    const answered = xhr.status >= 200 && xhr.status < 300;
    const page = new DOMParser().parseFromString(answered ? xhr.responseText : "", "text/html");
    const fresh = page.getElementById(elt.id);
    document.getElementById("refresh-failed").hidden = Boolean(fresh);
    if (!fresh) return;
    patchChildren(elt, fresh);
    htmx.process(elt); // A live region may have come inside this one.
    if (page.title) document.title = page.title;
    for (const outside of document.querySelectorAll("[data-follows]")) {
      const now = page.getElementById(outside.id);
      if (now) patch(outside, now);
    }
  });

  // Such a form's hidden fields say what its reader saw. Once they have begun to fill it in, it is
  // left as it is, so that the server can refuse it if things have changed meanwhile.
  document.addEventListener("input", ({ target }) => {
    target.closest("form[data-keep-edits]")?.setAttribute("data-keep", "");
  });

  // The exact time is a tooltip; where there is no pointer, a tap shows it in place.
  document.addEventListener("click", ({ target }) => {
    if (target.matches("time[title]") && !target.closest("a, summary")) {
      [target.textContent, target.title] = [target.title, target.textContent];
    }
  });
})();
