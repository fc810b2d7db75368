// A code is taken once, and a new password or code renews the session. So the second request of a
// double click would be refused, and the browser shows only the answer to that one.
(() => {
  "use strict";

  const PAUSE_MS = 3000;
  let sentAt = -Infinity;
  document.addEventListener("submit", (event) => {
    if (event.timeStamp - sentAt < PAUSE_MS) event.preventDefault();
    else sentAt = event.timeStamp;
  });
})();
