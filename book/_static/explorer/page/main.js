// Puts the panels where explorer.md has left room for them, and keeps them showing one text.

/** @import {Aim, Panel, Reply, Setup, Translated} from "../types.js" */
import { attentionPanel } from "./attention.js";
import { box, button, html } from "./dom.js";
import { Engine } from "./engine.js";
import { loadingNotice } from "./notice.js";
import { SentencePicker } from "./picker.js";
import { Sentence } from "./sentence.js";
import { stepsPanel } from "./steps.js";
import { switchboard, switchesPanel } from "./switches.js";
import { tokensPanel, translationPanel, warning } from "./translation.js";
import { Dictionary } from "./words.js";

/** @typedef {Aim & {panel: string, sentence: string, off?: string[]}} Trial */

const SWITCHED = "Part of the model is switched off, in the last panel.";
const ONE_SENTENCE = ["tokens", "steps", "attention"]; // the other panels show them all

/** @param {string} name */
function host(name) {
  return /** @type {HTMLElement} */ (document.querySelector(`.explorer[data-panel="${name}"]`));
}

/**
 * The panels above may change height, and the one that the reader is using should not move.
 * @type {(name: string, change: () => void) => void}
 */
function holdingStill(name, change) {
  const before = host(name).getBoundingClientRect().top;
  change();
  scrollBy({ top: host(name).getBoundingClientRect().top - before, behavior: "instant" });
}

/** @param {Setup} setup */
export function start(setup) {
  const dictionary = new Dictionary(setup.meanings);
  const sentence = new Sentence(setup.examples[0]);
  let retry = () => {};
  const notice = loadingNotice(setup.megabytes, () => retry());
  const engine = new Engine(setup.files, notice.loading);
  const board = switchboard(setup.config, () => translate("switches"));
  const reminder = html("div", { class: "reminder", tabindex: -1 });
  const picker = new SentencePicker();
  /** @type {Translated} */
  let translated;

  /** @type {Record<string, Panel>} */
  const panels = {
    sentence: translationPanel(dictionary, () => {
      board.set([]);
      translate("sentence");
    }),
    tokens: tokensPanel(),
    steps: stepsPanel(setup, dictionary),
    attention: attentionPanel(setup, dictionary),
    switches: switchesPanel(board.element, dictionary),
  };

  /**
   * Resolves to true if this translation is shown, and not overtaken by a later one.
   * @param {string} from The panel that the reader is using.
   * @param {Aim} aim
   */
  async function translate(from, aim = {}) {
    retry = () => translate(from, aim);
    const question = { text: sentence.text, off: board.off() };
    const reply = await engine.ask(question).catch((error) => notice.failed(error.message));
    if (!reply) return false;
    notice.clear();
    holdingStill(from, () => show(reply, from, aim));
    return true;
  }

  /** @type {(reply: Reply, from: string, aim: Aim) => void} */
  function show(reply, from, aim) {
    const refused = "refusal" in reply;
    const message = refused ? reply.refusal : warning(reply);
    const switched = !refused && reply.runs[0].off.length > 0;
    for (const name of Object.keys(panels)) {
      host(name).dataset.state = refused ? "refused" : "ready";
      host(name)
        .querySelector(".message")
        ?.replaceChildren(name === from ? message : "");
      const hint = switched && ["steps", "attention"].includes(name) ? SWITCHED : "";
      host(name).querySelector(".hint")?.replaceChildren(hint);
    }
    if (!host(from).contains(reminder)) reminder.remove();
    if (refused) return;
    translated = reply;
    picker.offer(reply.runs);
    fillPanels(Object.keys(panels), aim);
  }

  /** @type {(names: string[], aim: Aim) => void} */
  function fillPanels(names, aim) {
    const answer = { ...translated, run: translated.runs[picker.picked] };
    for (const name of names) panels[name].show(answer, aim);
  }

  /**
   * Set up a thing to try, and take its words along to the panel that it is about.
   * @param {Element} card
   */
  async function tryOut(card) {
    /** @type {Trial} */
    const trial = JSON.parse(card.getAttribute("data-trial") ?? "");
    sentence.set(trial.sentence);
    board.set(trial.off ?? []);
    if (!(await translate(trial.panel, trial))) return;
    reminder.replaceChildren(...[...card.querySelectorAll("p")].map((p) => p.cloneNode(true)));
    host(trial.panel).prepend(reminder);
    host(trial.panel).scrollIntoView();
    reminder.focus({ preventScroll: true });
  }

  function nextExample() {
    const { examples } = setup;
    sentence.set(examples[(examples.indexOf(sentence.text) + 1) % examples.length]);
    translate("sentence");
  }

  const hint = `Translating loads the model, once. It is ${setup.megabytes} MB.`;
  for (const [name, { parts }] of Object.entries(panels)) {
    const onTyped = () => engine.started && translate(name); // typing never starts the download
    const form = sentence.form(() => translate(name), onTyped);
    if (name === "sentence") form.append(button("Another example", nextExample));
    const message = html("div", { class: "message", role: "status" });
    const onPick = () => holdingStill(name, () => fillPanels(ONE_SENTENCE, {}));
    const live = box(
      "live",
      ...(ONE_SENTENCE.includes(name) ? [picker.row(onPick)] : []),
      ...parts,
    );
    host(name).prepend(form, box("caption hint", hint), live, message);
  }
  host("sentence").append(notice.element);
  for (const card of document.querySelectorAll("[data-trial]")) {
    const showMe = button("Show me", () => tryOut(card));
    showMe.ariaLabel = `Show me: ${card.querySelector("p")?.textContent}`;
    card.append(showMe);
  }
}
