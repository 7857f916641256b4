// course_lib/decoding/spelling.py, which explains the rules. This has those for English.

/** @import {Vocabulary} from "./vocabulary.js" */
import { isLower, isUpper } from "./sentences.js";

const WORD = /(\p{L}[\p{L}\p{M}]*(?:['’]\p{L}+)?)/u;
const SHORT = 4;
const WORTHWHILE = 0.9;
const UNKNOWN_COST = 10;

/** @param {string} word */
function isCapitalised(word) {
  return isUpper(word[0]) && !/\p{Uppercase}/u.test(word.replace(/['’].*/, "").slice(1));
}

export class Speller {
  /** @param {Vocabulary} vocabulary */
  constructor(vocabulary) {
    this.vocabulary = vocabulary;
  }

  /** @param {string} sentence */
  respell(sentence) {
    const parts = sentence.split(WORD);
    const words = parts.filter((_, index) => index % 2 === 1);
    for (const places of [this.title(parts, words), ...this.shouts(words)]) {
      const old = places.map((place) => words[place]);
      const fresh = places.map((place) => this.ordinary(words[place], place === 0));
      if (this.pieces(...fresh) > WORTHWHILE * this.pieces(...old)) continue;
      for (const [i, place] of places.entries()) parts[2 * place + 1] = fresh[i];
    }
    return parts.join("");
  }

  /** @type {(parts: string[], words: string[]) => number[]} */
  title(parts, words) {
    const places = [...words.keys()].filter((i) => i > 0 && isCapitalised(words[i]));
    const small = words.filter((word, i) => isLower(word) && parts[2 * i] !== "-");
    if (small.length > places.length + 1 || small.some((word) => word.length > SHORT)) return [];
    const lowered = places.map((place) => this.ordinary(words[place]));
    const common = lowered.filter((word) => isLower(word) && this.pieces(word) === 1);
    return common.length > Math.max(small.length / 2, Math.sign(small.length)) ? places : [];
  }

  /** @param {string[]} words */
  shouts(words) {
    /** @type {number[][]} */
    const runs = [[]];
    for (const [place, word] of words.entries()) {
      if (isUpper(word)) runs[runs.length - 1].push(place);
      else runs.push([]);
    }
    return runs.filter((places) => {
      const long = places.map((place) => words[place]).filter((word) => word.length > 1);
      if (2 * long.filter((word) => this.pieces(word) === 1).length >= long.length) return false;
      const common = long.filter((word) => this.pieces(this.ordinary(word)) === 1);
      const mostlyCommon = common.join("").length >= SHORT && 2 * common.length >= long.length;
      return mostlyCommon || places.length === words.length;
    });
  }

  /** @param {string} word */
  ordinary(word, first = false) {
    const lower = word.toLowerCase();
    const capitalised = word[0] + lower.slice(1);
    const needsCapital = first || /^i(['’]|$)/.test(lower);
    const spellings = needsCapital ? [capitalised, word] : [lower, capitalised, word];
    return spellings.reduce((best, next) => (this.pieces(next) < this.pieces(best) ? next : best));
  }

  /** @param {string[]} words */
  pieces(...words) {
    const costs = words.map((word) => {
      const unknown = this.vocabulary.unknownCharacters(word);
      return this.vocabulary.encode(word).length + UNKNOWN_COST * unknown.length;
    });
    return costs.reduce((total, cost) => total + cost, 0);
  }
}
