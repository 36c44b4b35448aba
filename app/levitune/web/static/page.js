// The link to the run, and everything on the page that must never be out of date.

import { Gallery } from "./gallery.js";
import { holdIsBusy, showHold } from "./hold.js";

const SILENCE_MS = 3000;
const RETRY_MS = 1000;
const SETTLED = ["ready", "busy"];

const $ = (id) => document.getElementById(id);
const root = document.documentElement;
const name = document.title;
const gallery = new Gallery($("figures"), $("figure"), leaveIfDone);

let link;
let silence;
let state = { cycles: 0, revision: 0, ended: false, output: {} };
let pinned = null; // The step that the user went back to, or null to follow the run.
let refusal = "";

function connect() {
  link = new WebSocket(new URL("link", location).href.replace("http", "ws"));
  link.onmessage = ({ data }) => receive(JSON.parse(data));
  link.onclose = () => {
    document.body.classList.add("offline");
    $("stepper").disabled = $("theme").disabled = true;
    if (state.ended) return;
    lose();
    setTimeout(connect, RETRY_MS);
  };
}

function receive(message) {
  if (message.refusal) {
    refusal = message.refusal;
    return;
  }
  if (message.ended) refusal = "";
  clearTimeout(silence);
  if (!message.ended) silence = setTimeout(lose, SILENCE_MS);
  state = message;
  document.body.classList.remove("offline");
  $("theme").disabled = false;
  showState(state);
  if (state.ended) pinned = null;
  showStep();
}

function lose() {
  showHold(null);
  const output = { state: "unknown", text: "Output unknown", note: "no link to the run" };
  showState({
    phase: "lost",
    headline: "Link lost",
    detail: "Trying to reconnect",
    output: state.output && output,
  });
}

function showState({ phase, headline, detail, progress, output, actors = [], failure = "", ended }) {
  document.body.dataset.phase = phase;
  document.title = `${output?.state === "on" ? "● Output on" : headline} · ${name}`;
  write($("headline"), headline);
  write($("detail"), detail ?? "");
  if (progress !== undefined || phase === "finished") $("progress").value = progress ?? 1;

  $("output").hidden = !output;
  $("output").dataset.state = output?.state ?? "";
  write($("output").firstChild, output?.text ?? "");
  write($("output").lastChild, output?.note ?? "");

  const held = phase === "paused" || phase === "pausing";
  write($("pause"), held ? "Continue" : "Pause");
  $("pause").value = held ? "continue" : "pause";
  $("pause").disabled = !held && phase !== "running";
  $("stop").disabled = Boolean(ended) || link.readyState !== WebSocket.OPEN;

  const blind = ["lost", "silent"].includes(phase);
  const advice = output ? " The output may be on: check the generator." : "";
  const trouble = refusal || (blind ? `What is shown here may be out of date.${advice}` : failure);
  write($("trouble"), trouble);
  $("trouble").hidden = !trouble;
  $("farewell").hidden = !ended;
  showActors(actors);
}

function showActors(actors) {
  const list = $("actors");
  while (list.children.length > actors.length) list.lastChild.remove();
  actors.forEach(([role, condition, restarts], index) => {
    const item = list.children[index] ?? list.appendChild(document.createElement("li"));
    const notes = [!SETTLED.includes(condition) && condition, restarts && `restarted ${restarts}×`];
    const note = notes.filter(Boolean).join(", ");
    write(item, note ? `${role} (${note})` : role);
    item.dataset.condition = item.title = condition;
  });
}

function showStep() {
  showHold(state.hold, root.dataset.theme, state.ended, leaveIfDone);
  const last = state.cycles - 1;
  const step = pinned ?? last;
  $("stepper").disabled = last < 1;
  $("step").max = Math.max(last, 0);
  $("step").value = step;
  $("earlier").disabled = step <= 0;
  $("later").disabled = step >= last;
  $("latest").hidden = pinned === null;
  if (last < 0) return leaveIfDone();
  write($("shown"), step ? `After experiment ${step}` : "Before the first experiment");
  gallery.show({ step, revision: state.revision, theme: root.dataset.theme, all: state.ended });
}

// The command waits for this page to take its last figures, so let go as soon as it has them.
function leaveIfDone() {
  if (state.ended && !gallery.busy && !holdIsBusy()) link.close();
}

// Rewriting the same text would drop a selection, and make screen readers repeat it.
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function goTo(step) {
  pinned = step >= state.cycles - 1 ? null : Math.max(step, 0);
  showStep();
}

function command(word) {
  refusal = "";
  link.send(word);
}

function setTheme(theme) {
  root.dataset.theme = theme;
  $("theme").textContent = theme === "dark" ? "Light" : "Dark";
  showStep();
}

$("stop").onclick = () => command("stop");
$("pause").onclick = () => command($("pause").value);
$("step").oninput = () => goTo($("step").valueAsNumber);
$("earlier").onclick = () => goTo($("step").valueAsNumber - 1);
$("later").onclick = () => goTo($("step").valueAsNumber + 1);
$("latest").onclick = () => goTo(Infinity);
$("theme").onclick = () => {
  sessionStorage.theme = root.dataset.theme === "dark" ? "light" : "dark";
  setTheme(sessionStorage.theme);
};

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.onchange = () => {
  if (!state.ended) setTheme(sessionStorage.theme ?? (dark.matches ? "dark" : "light"));
};
dark.onchange();
connect();
