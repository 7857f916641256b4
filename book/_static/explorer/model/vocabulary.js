// course_lib/data/vocabulary.py, together with the part of sentencepiece that it calls.

export const [PAD_ID, UNKNOWN_ID, START_ID, END_ID] = [0, 1, 2, 3];

// What Python's str.split() splits at, which is not quite JavaScript's \s.
// biome-ignore lint/suspicious/noControlCharactersInRegex: Python counts these four as spaces
const WHITE_SPACE = /[\p{White_Space}\x1c-\x1f]+/u;

/**
 * No piece holds an invisible character, or the build would have refused the vocabulary.
 * @param {string} sentence
 */
export function clean(sentence) {
  const composed = sentence.replace(/\p{Default_Ignorable_Code_Point}/gu, "").normalize("NFC");
  return composed.split(WHITE_SPACE).filter(Boolean).join(" ");
}

export class Vocabulary {
  /** @param {string[]} pieces In order of id, which is the order that the merges were learned in. */
  constructor(pieces) {
    this.pieces = pieces;
    this.ids = new Map(pieces.map((piece, id) => [piece, id]));
    for (const special of pieces.slice(0, END_ID + 1)) this.ids.delete(special); // not for typing
  }

  /** @param {string} sentence */
  encode(sentence) {
    const marked = `▁${clean(sentence).replaceAll(" ", "▁")}`.replace(/▁+$/, "");
    const ids = this.merge([...marked]).map((piece) => this.ids.get(piece) ?? UNKNOWN_ID);
    return ids.filter((id, index) => id !== UNKNOWN_ID || ids[index - 1] !== UNKNOWN_ID);
  }

  /**
   * Join the neighbours that make the earliest piece, leftmost first, until none make a piece.
   * @param {string[]} symbols
   */
  merge(symbols) {
    while (true) {
      const ranks = symbols.slice(1).map((next, i) => this.ids.get(symbols[i] + next) ?? Infinity);
      const best = Math.min(...ranks);
      if (best === Infinity) return symbols;
      symbols.splice(ranks.indexOf(best), 2, this.pieces[best]);
    }
  }

  /** @param {number[]} ids */
  decode(ids) {
    let text = "";
    for (const id of ids) {
      if (id === UNKNOWN_ID) text += " ⁇ ";
      else if (id > END_ID) text += this.pieces[id].replace("▁", text ? " " : "");
    }
    return text;
  }

  /** @param {string} sentence */
  unknownCharacters(sentence) {
    return [...new Set(clean(sentence))].filter((each) => each !== " " && !this.ids.has(each));
  }
}
