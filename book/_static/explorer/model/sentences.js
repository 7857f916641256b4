// course_lib/decoding/sentences.py, which explains the rules.

/** @import {TextRules} from "../types.js" */

const LINE_BREAK = /(\n\s*\n|\n(?!\s*\p{Ll}))/u;
const STOP =
  /([\p{Sentence_Terminal}…](?: ?[\p{Sentence_Terminal}…])*)([\p{Pe}\p{Pf}"']*(?: ?[\p{Pi}\p{Pf}](?= ))?)/gu;
const LAST_WORD = /(?:[\p{L}\p{N}][\p{L}\p{M}\p{N}.'’]{0,30})?$/u;
const NEXT_WORD = /^[^\p{L}\p{N}]{0,30}([\p{L}\p{N}]{1,30}\.?)/u;
const INITIALS = /^(?:\p{Lu}|(?:\p{L}{1,2}\.)+\p{L}{1,2})$/u;

/** @param {string} word */
export const isUpper = (word) => /\p{Uppercase}/u.test(word) && !/\p{Lowercase}/u.test(word);

/** @param {string} word */
export const isLower = (word) => /\p{Lowercase}/u.test(word) && !/\p{Uppercase}/u.test(word);

/** @param {string} text */
export function splitLines(text) {
  return text.split(LINE_BREAK).filter((_, index) => index % 2 === 0);
}

/** @type {(line: string, rules: TextRules) => string[]} */
export function splitSentences(line, rules) {
  const sentences = [];
  let start = 0;
  for (const stop of line.matchAll(STOP)) {
    const end = stop.index + stop[0].length;
    if (endsSentence(stop, rules) && /\p{L}/u.test(line.slice(start, end))) {
      sentences.push(line.slice(start, end).trim());
      start = end;
    }
  }
  return line ? [...sentences, line.slice(start).trim()] : [];
}

/** @type {(stop: RegExpExecArray, rules: TextRules) => boolean} */
function endsSentence({ 0: whole, 1: marks, 2: closers, index, input }, rules) {
  const after = input.slice(index + whole.length);
  const following = after.match(NEXT_WORD)?.[1];
  if (!following) return false;
  const word = input.slice(0, index).match(LAST_WORD)?.[0] ?? "";
  if (/[。！？]$/.test(marks)) return !(closers && /^\p{Script=Hiragana}/u.test(following));
  const forgotSpace = /\p{Ll}{2}$/u.test(word) && isUpper(after[0]);
  if (after[0] !== " " && !forgotSpace) return false;
  const mayGoOn = closers || /^\p{Nd}+$/u.test(word) || /([. ]\.|…)$/.test(marks);
  if (isLower(following[0]) && mayGoOn) return false;
  return marks !== "." || closers !== "" || !isAbbreviation(word, following, rules);
}

/** @type {(word: string, following: string, rules: TextRules) => boolean} */
function isAbbreviation(word, following, { openers, abbreviations, beforeNumbers }) {
  const [first, rest] = [following[0], following.slice(1)];
  if (isUpper(first) && openers.includes(first + rest.toLowerCase())) return false;
  const listed = /\p{Nd}/u.test(first) ? [...abbreviations, ...beforeNumbers] : abbreviations;
  if (!isUpper(word) && isUpper(first)) return listed.includes(word) || INITIALS.test(word);
  const upper = word.toUpperCase();
  return listed.some((each) => each.toUpperCase() === upper) || INITIALS.test(upper);
}
