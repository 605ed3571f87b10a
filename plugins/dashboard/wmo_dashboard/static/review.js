// Label a trace, by button or by key. The token is in local storage, which is separate for each port.
(() => {
  const NOTICE_MILLISECONDS = 10_000;
  const find = (selector) => document.querySelector(selector);
  // live.js replaces the page's content as labels change, so no element of it is held on to.
  const form = () => find("#label");
  let saving = false;

  function keepToken() {
    if (location.hash) localStorage.setItem("token", location.hash.slice(1));
    location.replace("/");
  }

  async function post(address, body) {
    const headers = { "X-Wmo-Token": localStorage.getItem("token") ?? "", "Content-Type": "application/json" };
    const reply = await fetch(address, { method: "POST", headers, body: JSON.stringify(body) });
    return reply.json();
  }

  function allowLabelling(allowed) {
    document.body.classList.toggle("may-label", allowed);
  }

  // The form is shown at once, so that no key is lost, and goes if the token is an earlier dashboard's.
  async function checkToken() {
    if (!localStorage.getItem("token")) return;
    allowLabelling(true);
    const answer = await post("/unlock", {}).catch(() => ({ may_label: true }));
    allowLabelling(answer.may_label);
  }

  // The fields are filled from the label in force, and what was said for it is no reason for its opposite.
  function typed(label) {
    if (!label) return { label: null };
    const { note, expected } = form().elements;
    const own = (field) => (label === form().dataset.standing || wasEdited(field) ? field.value : "");
    const step = label === "fail" ? find("[name=message]:checked").value : "";
    return { label, note: own(note), expected: own(expected), message: step ? Number(step) : null };
  }

  function wasEdited(field) {
    return field.value !== field.defaultValue;
  }

  function editedTexts() {
    return [...document.querySelectorAll("#label textarea")].filter(wasEdited);
  }

  // What has been entered and not saved, to be put back after a reload.
  function draft() {
    const fields = [...editedTexts(), ...document.querySelectorAll("[name=message]:checked:not([checked])")];
    return Object.fromEntries(fields.map((field) => [field.name, field.value]));
  }

  async function save(given, { goOn = false, keepsDraft = false } = {}) {
    if (saving || !document.body.classList.contains("may-label")) return;
    saving = true;
    const { to, key, seen } = form().dataset;
    const stopped = { error: "the dashboard did not answer. Is it still running?" };
    const answer = await post(to, { key, seen: Number(seen), given }).catch(() => stopped);
    if (answer.error) return refuse(answer.error, key);
    const leaves = goOn && !answer.labelled_meanwhile;
    const text = savedText(given.label, answer.labelled_meanwhile, leaves && !find("#after"));
    const back = leaves ? location.href : "";
    tellNextPage({ text, back, stays: answer.labelled_meanwhile, draft: keepsDraft ? draft() : {} });
    if (leaves) location.assign((find("#after") ?? find("#list")).href);
    else location.reload();
  }

  // A trace that has changed must be read again, so it is loaded, with what was typed.
  async function refuse(reason, key) {
    const current = await currentKey().catch(() => key);
    if (current && current !== key) {
      tellNextPage({ text: `Not saved: ${reason} What you typed is kept.`, stays: true, draft: draft() });
      location.reload();
    } else {
      saving = false;
      showRefusal(reason);
    }
  }

  async function currentKey() {
    const html = await (await fetch(location.href)).text();
    return new DOMParser().parseFromString(html, "text/html").querySelector("#label")?.dataset.key;
  }

  function tellNextPage(saved) {
    sessionStorage.setItem("saved", JSON.stringify(saved));
  }

  function showRefusal(reason) {
    const refused = find("#refused");
    refused.textContent = `Not saved: ${reason}`;
    refused.hidden = false;
    refused.scrollIntoView({ block: "nearest" });
  }

  function savedText(label, labelledMeanwhile, wasLast) {
    const name = find("#trace-name").textContent;
    const done = label ? `You ${label}ed ${name}.` : `You took back the label of ${name}.`;
    if (labelledMeanwhile) {
      return `${done} Someone else labelled it while you had it open. Yours is the later one, so it stands. If you agree, it keeps their note, calls and step where you gave none. Theirs is under "Labels by people".`;
    }
    return wasLast ? `${done} It was the last of this list.` : done;
  }

  function showSaved() {
    const saved = JSON.parse(sessionStorage.getItem("saved"));
    if (!saved) return;
    sessionStorage.removeItem("saved");
    showNotice(saved);
    if (!form()) return;
    for (const [name, value] of Object.entries(saved.draft)) form().elements[name].value = value;
  }

  function showNotice({ text, back, stays }) {
    find("#saved")?.remove();
    const notice = Object.assign(document.createElement("p"), { id: "saved", className: "card review-notice", textContent: `${text} ` });
    notice.setAttribute("role", "status");
    if (back) notice.append(Object.assign(document.createElement("a"), { href: back, textContent: "Go back to it" }));
    // Outside `main`, live.js does not replace it.
    document.body.append(notice);
    notice.addEventListener("click", () => (notice.hidden = true));
    if (!stays) setTimeout(() => notice.remove(), NOTICE_MILLISECONDS);
  }

  // The next key acts on what the page shows now, so a change under the reader's eyes is told.
  function tellOfUpdates() {
    let last = form()?.dataset;
    new MutationObserver(() => {
      const [old, now] = [last, form()?.dataset];
      last = now;
      if (!old || !now || saving) return;
      if (now.key !== old.key) showNotice({ text: "The world was rebuilt, and this trace has changed.", stays: true });
      else if (now.seen !== old.seen) showNotice({ text: "Someone else has just labelled this trace." });
    }).observe(document.body, { childList: true });
  }

  const KEYS = {
    p: () => save(typed("pass"), { goOn: true }),
    f: () => save(typed("fail"), { goOn: true }),
    u: () => find("#label button[value='']")?.click(),
    n: () => form().elements.note.focus(),
    j: () => find("#after")?.click(),
    k: () => find("#before")?.click(),
    l: () => find("#list").click(),
  };

  function onClick({ target }) {
    if (target.matches("#label button")) save(typed(target.value), { keepsDraft: !target.value });
    if (target.matches("button[data-given]")) save(JSON.parse(target.dataset.given), { keepsDraft: true });
  }

  function onKey(event) {
    if (!form()) return;
    if (event.target.matches("textarea, select, input:not([type=radio])")) {
      if (event.key === "Escape" && !event.isComposing) event.target.blur();
      return;
    }
    // A key that is held down would label traces that nobody has read.
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
    event.preventDefault();
    KEYS[event.key]();
  }

  function startLabelling() {
    checkToken();
    addEventListener("storage", checkToken);
    addEventListener("keydown", onKey);
    addEventListener("click", onClick);
    addEventListener("submit", (event) => event.target === form() && event.preventDefault());
    addEventListener("beforeunload", (event) => {
      if (!saving && editedTexts().length) event.preventDefault();
    });
    tellOfUpdates();
    // The Back button may restore the page as it was before its label was saved.
    addEventListener("pageshow", (event) => event.persisted && saving && location.reload());
  }

  if (find("#unlock")) return keepToken();
  showSaved();
  // The page that waits for a trace has no form until live.js puts the trace in its place.
  if (form() || find("#waiting")) startLabelling();
})();
