// The translation with its meaning word by word, and the panel of tokens.

/** @import {Answer, Panel, Translated} from "../types.js" */
/** @import {Dictionary} from "./words.js" */
import { box, button, html, span } from "./dom.js";
import { readable } from "./words.js";

/**
 * Which of `words` are outside the longest sequence that they share with `others`.
 * @type {(words: string[], others: string[]) => boolean[]}
 */
function changedWords(words, others) {
  const shared = [...words, ""].map(() => new Uint16Array(others.length + 1));
  for (let i = words.length - 1; i >= 0; i--) {
    for (let j = others.length - 1; j >= 0; j--) {
      const skipping = Math.max(shared[i + 1][j], shared[i][j + 1]);
      shared[i][j] = words[i] === others[j] ? shared[i + 1][j + 1] + 1 : skipping;
    }
  }
  let j = 0;
  return words.map((word, i) => {
    while (j < others.length && word !== others[j] && shared[i][j + 1] > shared[i + 1][j]) j++;
    if (word !== others[j]) return true;
    j++;
    return false;
  });
}

/** @type {(title: string, text: string, other: string, dictionary: Dictionary) => HTMLElement} */
function version(title, text, other, dictionary) {
  const words = text.split(" ");
  const changed = changedWords(words, other.split(" "));
  const glossed = words.flatMap((word, i) => {
    const german = html(changed[i] ? "mark" : "span", { lang: "de" }, word);
    return [span("word", german, span("meaning", dictionary.lookUp(word))), " "];
  });
  return box("version", box("caption", title), box("german", ...glossed));
}

/**
 * The translation. If anything is switched off, it stands beside the unswitched one.
 * @type {(answer: Answer, dictionary: Dictionary) => HTMLElement[]}
 */
export function versions({ run, translation, asTrained }, dictionary) {
  const count = run.off.length;
  if (!count)
    return [version("German, with the meaning of each word", translation, translation, dictionary)];
  const outcome = translation === asTrained ? ": no change" : "";
  const title = `With ${count} ${count === 1 ? "switch" : "switches"} off${outcome}`;
  return [
    version("As trained", asTrained, translation, dictionary),
    version(title, translation, asTrained, dictionary),
  ];
}

/** @type {(dictionary: Dictionary, onReset: () => void) => Panel} */
export function translationPanel(dictionary, onReset) {
  const shown = html("div", { class: "versions", "aria-live": "polite", tabindex: -1 });
  const reset = button("Switch everything back on", () => {
    shown.focus(); // the button is about to go
    onReset();
  });
  return {
    parts: [shown, reset],
    show(answer) {
      shown.replaceChildren(...versions(answer, dictionary));
      reset.hidden = answer.run.off.length === 0;
    },
  };
}

/** @type {(translated: Translated) => string} */
export function warning({ runs, respelled, unknown }) {
  const notes = [];
  if (respelled) notes.push("The capitals were changed to the spelling that the model knows.");
  if (unknown.length) {
    const listed = unknown.slice(0, 12).join(" ") + (unknown.length > 12 ? " …" : "");
    notes.push(`The model has never seen these characters, and can't translate them: ${listed}`);
  }
  for (const { text, translation, lostNumbers, target } of runs) {
    if (translation !== text) notes.push(`A number was put right. The model wrote: ${text}`);
    if (lostNumbers.length) notes.push(`The model lost a number: ${lostNumbers.join("; ")}`);
    if (target.at(-1)?.piece !== "</s>") {
      notes.push(`The model never ended its sentence, and was stopped at ${target.length} tokens.`);
    }
  }
  return notes.join("\n");
}

/** @returns {Panel} */
export function tokensPanel() {
  const summary = box("caption");
  const row = box("tokens");
  return {
    parts: [summary, row],
    show({ run }) {
      const [words, tokens] = [run.sentence.split(" ").length, run.source.length];
      const noun = words === 1 ? "word becomes" : "words become";
      summary.textContent = `${words} ${noun} ${tokens} tokens. Each has its number below it.`;
      const chips = run.source.map(({ id, piece }) => {
        const text = readable(piece);
        const style = text === `-${piece}` ? "token continues" : "token";
        return span(style, span("piece", text), span("meaning", String(id)));
      });
      row.replaceChildren(...chips);
    },
  };
}
