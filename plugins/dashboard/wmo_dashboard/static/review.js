// Label a trace, by button or by key. The token is in local storage, which is separate for each port.
(() => {
  const NOTICE_MILLISECONDS = 10_000;
  const find = (selector) => document.querySelector(selector);
  const form = find("#label");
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
    form.hidden = !allowed;
    find("#read-only").hidden = allowed;
    document.body.classList.toggle("may-label", allowed);
  }

  // The form is shown at once, so that no key is lost, and goes if the token is an earlier dashboard's.
  async function checkToken() {
    if (!localStorage.getItem("token")) return;
    allowLabelling(true);
    const answer = await post("/unlock", {}).catch(() => ({ may_label: true }));
    allowLabelling(answer.may_label);
  }

  function typed(label) {
    const { note, expected } = form.elements;
    if (!label) return { label: null };
    if (label === "pass") return { label, note: note.value, expected: wasEdited(expected) ? expected.value : "" };
    const step = find("[name=message]:checked").value;
    return { label, note: note.value, expected: expected.value, message: step ? Number(step) : null };
  }

  function wasEdited(field) {
    return field.value !== field.defaultValue;
  }

  async function save(label, { goOn }) {
    if (saving || form.hidden) return;
    saving = true;
    const { to, key, seen } = form.dataset;
    const stopped = { error: "the dashboard did not answer. Is it still running?" };
    const answer = await post(to, { key, seen: Number(seen), given: typed(label) }).catch(() => stopped);
    if (answer.error) {
      saving = false;
      showRefusal(answer.error);
      return;
    }
    const leaves = goOn && !answer.labelled_meanwhile;
    const text = savedText(label, answer.labelled_meanwhile, leaves && !find("#after"));
    const back = leaves ? location.href : "";
    sessionStorage.setItem("saved", JSON.stringify({ text, back, stays: answer.labelled_meanwhile }));
    if (leaves) location.assign((find("#after") ?? find("#list")).href);
    else location.reload();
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
      return `${done} Someone else labelled it while you had it open. Yours is the later one, so it stands; theirs is under "Labels by people".`;
    }
    return wasLast ? `${done} It was the last of this list.` : done;
  }

  function showSaved(notice) {
    const saved = JSON.parse(sessionStorage.getItem("saved"));
    if (!saved) return;
    sessionStorage.removeItem("saved");
    notice.textContent = `${saved.text} `;
    if (saved.back) notice.append(Object.assign(document.createElement("a"), { href: saved.back, textContent: "Go back to it" }));
    notice.hidden = false;
    // Outside `main`, live.js does not replace it.
    document.body.append(notice);
    notice.addEventListener("click", () => (notice.hidden = true));
    if (!saved.stays) setTimeout(() => (notice.hidden = true), NOTICE_MILLISECONDS);
  }

  const KEYS = {
    p: () => save("pass", { goOn: true }),
    f: () => save("fail", { goOn: true }),
    u: () => find("#label button[value='']")?.click(),
    n: () => form.elements.note.focus(),
    j: () => find("#after")?.click(),
    k: () => find("#before")?.click(),
    l: () => find("#list").click(),
  };

  function onKey(event) {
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
    form.addEventListener("submit", (event) => event.preventDefault());
    form.querySelectorAll("button").forEach((button) => {
      button.addEventListener("click", () => save(button.value, { goOn: false }));
    });
    addEventListener("beforeunload", (event) => {
      if (!saving && [...form.querySelectorAll("textarea")].some(wasEdited)) event.preventDefault();
    });
    // The Back button may restore the page as it was before its label was saved.
    addEventListener("pageshow", (event) => event.persisted && saving && location.reload());
  }

  if (find("#unlock")) keepToken();
  if (find("#saved")) showSaved(find("#saved"));
  if (form) startLabelling();
  // live.js puts a trace in the place of the page that waited for it, and its form needs this script.
  else new MutationObserver(() => find("#label") && location.reload()).observe(document.body, { childList: true });
})();
