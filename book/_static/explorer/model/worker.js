// The worker: it is sent the weights in parts, and then answers questions, off the page's thread.

/** @import {Config, Question, Reply, Run, TextRules} from "../types.js" */
/** @import {Weights} from "./weights.js" */
import { greedySearch } from "./greedy.js";
import { lostNumbers, repairNumbers } from "./numbers.js";
import { splitLines, splitSentences } from "./sentences.js";
import { Speller } from "./spelling.js";
import { Transformer } from "./transformer.js";
import { clean, END_ID, Vocabulary } from "./vocabulary.js";
import { readWeights } from "./weights.js";

const MAX_TOKENS = 100;
const MAX_CHARACTERS = 2000; // longer text is refused without being encoded
const TOO_LONG =
  `That is over the limit of ${MAX_TOKENS} tokens or ${MAX_CHARACTERS.toLocaleString("en")} ` +
  "characters. Try a shorter text.";

/** @param {{config: Config, pieces: string[], rules: TextRules}} setup */
export function start({ config, pieces, rules }) {
  const vocabulary = new Vocabulary(pieces);
  const speller = new Speller(vocabulary);
  /** @type {string[]} */
  const parts = [];
  /** @type {Weights} */
  let weights;

  /** @type {(sentence: string, off: string[]) => Run} */
  function translate(sentence, off) {
    weights ??= readWeights(parts.splice(0).join(""));
    const model = new Transformer(config, weights, off);
    const source = [...vocabulary.encode(sentence), END_ID];
    const steps = greedySearch(model, source);
    const target = steps.map((step) => step.candidates[0].id);
    const text = vocabulary.decode(target);
    const translation = repairNumbers(sentence, text, rules);
    return {
      sentence,
      text,
      translation,
      lostNumbers: lostNumbers(sentence, translation, rules),
      source: source.map((id) => ({ id, piece: pieces[id] })),
      target: target.map((id) => ({ id, piece: pieces[id] })),
      steps,
      heads: model.heads,
      off,
    };
  }

  /** @param {Run[]} runs */
  const joined = (runs) => runs.map((run) => run.translation).join(" ");

  let last = { text: "", asTrained: "" }; // so that a switch costs one translation, not two

  /** @type {(question: Question) => Reply} */
  function answer({ text, off }) {
    if (text.length > MAX_CHARACTERS) return { refusal: TOO_LONG };
    const typed = splitLines(text).flatMap((line) => splitSentences(clean(line), rules));
    const sentences = typed.map((sentence) => speller.respell(sentence));
    const tokens = vocabulary.encode(sentences.join(" ")).length;
    if (tokens > MAX_TOKENS) return { refusal: TOO_LONG };
    if (tokens === 0) return { refusal: "Type an English sentence, or pick an example." };
    const runs = sentences.map((sentence) => translate(sentence, off));
    if (text !== last.text) {
      const plain = off.length ? sentences.map((sentence) => translate(sentence, [])) : runs;
      last = { text, asTrained: joined(plain) };
    }
    return {
      runs,
      translation: joined(runs),
      asTrained: last.asTrained,
      respelled: sentences.join() !== typed.join(),
      unknown: vocabulary.unknownCharacters(sentences.join(" ")),
    };
  }

  addEventListener("message", ({ data }) => {
    if (typeof data === "string") parts.push(data);
    else postMessage(answer(data));
  });
}
