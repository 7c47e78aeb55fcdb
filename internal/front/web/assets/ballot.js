// Keeps what is typed in a form that signs until it is sent, and keeps a slip from approving.
// It follows live.js. The form works without either.
"use strict";

{
  const form = document.querySelector("form.ballot");
  const comment = byId("comment");

  // Comments are kept for a week, by what they are about and by who typed them: the next
  // person at this browser must not read one, or sign it as their own.
  const nameOf = (about) => `${document.body.dataset.account} ${about}`;
  const own = nameOf(comment?.dataset.about ?? ticket);
  function keepComment(name, text) {
    const kept = Object.entries(recall("comments") ?? {}).filter(([other, { until }]) => other !== name && Date.now() < until);
    if (text) kept.push([name, { text, until: Date.now() + 7 * 86400_000 }]);
    remember("comments", kept.length && Object.fromEntries(kept));
  }

  // Every page drops those that are too old, and the one that has just been sent.
  keepComment(nameOf(byId("receipt")?.dataset.sent), "");
  byId("log-out")?.addEventListener("click", () => remember("comments", null));
  if (comment && !comment.value) {
    comment.value = recall("comments")?.[own]?.text ?? "";
    byId("unsent")?.toggleAttribute("hidden", !comment.value);
  }

  // Typing is activity: the session must not lock under it.
  let told = 0;
  comment?.addEventListener("input", () => {
    keepComment(own, comment.value);
    if (Date.now() - told < 5000) return;
    told = Date.now();
    fetch("typing").catch(() => {}); // the poll says so, if the server is gone
  });

  // The next ticket has its buttons where the last one's were. The style sheet holds them
  // back from the pointer for a moment, and the same moment goes for the keyboard, and for
  // a tab that has just come to the front.
  const held = () => form.getAnimations({ subtree: true }).length > 0;
  document.addEventListener("visibilitychange", () => {
    form?.classList.add("hidden-tab");
    form?.getAnimations({ subtree: true }); // which makes the browser notice
    form?.classList.toggle("hidden-tab", document.hidden);
  });
  form?.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    // The second half of a double click on the page before is no vote.
    if (button && (event.detail > 1 || (button.matches(".yes") && held()))) event.preventDefault();
  });
  // People press the space bar to read on, and hold keys down.
  for (const kind of ["keydown", "keyup"]) {
    form?.addEventListener(kind, (event) => {
      if (event.target.matches("button.yes") && (event.key === " " || (event.key === "Enter" && event.repeat))) event.preventDefault();
    });
  }
}
