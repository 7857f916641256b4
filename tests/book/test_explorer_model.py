"""The explorer's model and tokeniser, in Chromium, against the library's. No site is needed."""

import base64
import copy
import json
import os
import random
from functools import partial

import pytest
import torch
from _ext.explorer_bundle import bundle
from _ext.explorer_files import SCRIPTS, explorer_files, text_rules
from safetensors.torch import load_file

from course_lib import scaled_dot_product_attention
from course_lib.data import END_ID, PAD_ID, START_ID, pad, sample_captions
from course_lib.decoding import greedy_search
from course_lib.decoding.numbers import lost_numbers, repair_numbers
from course_lib.decoding.translator import PRETRAINED
from course_lib.model import FeedForward, attention_weights

TOLERANCE = 1e-3
AWKWARD = [
    *("a", ".", "?!", "dog", "A DOG RUNS.", "aaaaaaa lllll ssssss", "1234567890 3.14 50%"),
    *("  A\tdog \n runs.\u00a0", "A\x1cdog\x85runs\u2028fast\u3000.", "\ufeffA d\ufeffog runs."),
    *("A cafe\u0301 in Malmo\u0308.", "A \u212b and a \ufb01sh.", "A zero\u200bwidth dog\0."),
    *("A ▁ dog▁runs▁", "▁A dog", "<s> A dog </s> <unk> <pad>", "<b>A dog</b> &amp; a cat"),
    *("犬が走っている。", "Собака бежит.", "كلب يركض", "A 🐕🐕 and a 👩‍👩‍👧 𝒹og.", "A dog ⁇"),
    *("Ein Hund läuft über die Straße.", "“It’s a dog,” she says – twice.", "constructor"),
    "The committee rejected the proposal.",
    "A dog runs, " * 25,  # exactly as long as the limit
]

# Start the worker as the page does. `ask` flattens a reply's numbers, which go back in base64.
START = """async ([code, ...weights]) => {
    const worker = new Worker(URL.createObjectURL(new Blob([code])));
    weights.forEach(part => worker.postMessage(part));
    const pack = rows => {
        const all = new Float32Array(rows.reduce((sum, row) => sum + row.length, 0));
        rows.reduce((at, row) => (all.set(row, at), at + row.length), 0);
        const bytes = new Uint8Array(all.buffer);
        let text = "";
        for (let i = 0; i < bytes.length; i += 8192) {
            text += String.fromCharCode.apply(null, bytes.subarray(i, i + 8192));
        }
        return btoa(text);
    };
    window.reply = question => new Promise((resolve, reject) => {
        worker.onmessage = event => resolve(event.data);
        worker.onerror = event => reject(event.message);
        worker.postMessage(question);
    });
    window.ask = async question => {
        const { runs: [run], asTrained } = await reply(question);
        const weights = {};
        for (const [path, heads] of Object.entries(run.heads)) {
            const masked = (head, row) => new Float32Array(head.keys.length - row.length);
            const rows = heads.flatMap(h => h.weights.flatMap(row => [row, masked(h, row)]));
            weights[path] = pack(rows);
        }
        const logits = pack(run.steps.map(step => step.logits));
        const candidates = run.steps.map(step => step.candidates);
        const { text, source, target } = run;
        return JSON.stringify({ text, source, target, asTrained, candidates, logits, weights });
    };
}"""


@pytest.fixture(scope="module")
def page(browser):
    page = browser.new_page()
    files = explorer_files(PRETRAINED)
    for name in files:
        if name.startswith(("worker", "weights")):
            page.add_script_tag(content=files[name])
    page.evaluate(f"({START})([...document.scripts].map(script => script.payload))")
    return page


@pytest.fixture(scope="module")
def modules(page, tmp_path_factory):
    """The same page, with some of the scripts' own functions to call."""
    entry = tmp_path_factory.mktemp("explorer") / "entry.js"
    folder = os.path.relpath(SCRIPTS / "model", entry.parent.resolve())
    names = {
        "greedy": "greedySearch",
        "numbers": "lostNumbers, repairNumbers",
        "sentences": "splitLines, splitSentences",
        "spelling": "Speller",
        "vocabulary": "clean, Vocabulary",
        "weights": "readWeights",
    }
    imports = "".join(f'import {{ {names[file]} }} from "{folder}/{file}.js";\n' for file in names)
    start = f"function start() {{ Object.assign(window, {{ {', '.join(names.values())} }}); }}"
    entry.write_text(imports + start)
    page.add_script_tag(content=bundle(entry, {}))
    return page


def ask(page, sentence, off=()):
    return json.loads(page.evaluate("it => ask(it)", {"text": sentence, "off": list(off)}))


def unpack(text):
    return torch.frombuffer(bytearray(base64.b64decode(text)), dtype=torch.float32)


def assert_close(found, expected, what):
    error = (found.view_as(expected) - expected).abs().max().item()
    assert error < TOLERANCE, what


@torch.no_grad()
def assert_agrees(run, translator, sentence, greedy=None):
    """Check one reply against the library, and return the library's logits."""
    model, vocabulary = translator.model, translator.vocabulary
    [passage] = translator.passages(sentence)
    ids, written = [*passage.source, END_ID], [token["id"] for token in run["target"]]
    assert [token["id"] for token in run["source"]] == ids, sentence
    assert [token["piece"] for token in run["source"]] == vocabulary.pieces(ids)
    assert run["text"] == vocabulary.decode(written)

    source, target = torch.tensor([ids]), torch.tensor([[START_ID, *written[:-1]]])
    outputs = []  # so that one pass gives both the logits and the weights
    with model.register_forward_hook(lambda _, __, output: outputs.append(output[0])):
        seen = attention_weights(model, source, target)
    [logits] = outputs
    assert_close(unpack(run["logits"]), logits, sentence)
    blocks = {
        "encoder.layers.{}.self_attention": seen.encoder[0],
        "decoder.layers.{}.self_attention": seen.decoder[0],
        "decoder.layers.{}.cross_attention": seen.cross[0],
    }
    for path, layers in blocks.items():
        for layer, weights in enumerate(layers):
            assert_close(unpack(run["weights"][path.format(layer)]), weights, (sentence, path))

    allowed = logits.softmax(dim=-1)
    allowed[:, [PAD_ID, START_ID]] = allowed[0, END_ID] = 0
    offered = torch.tensor([[c["id"] for c in step] for step in run["candidates"]])
    chances = torch.tensor([[c["probability"] for c in step] for step in run["candidates"]])
    assert_close(chances, allowed.topk(5).values, sentence)
    assert_close(chances, allowed.gather(1, offered), sentence)

    greedy = greedy or greedy_search(model, source)[0]
    if greedy != [token for token in written if token != END_ID]:  # only a tie may part them
        pairs = enumerate(zip(written, [*greedy, END_ID], strict=False))
        step, (ours, theirs) = next((i, pair) for i, pair in pairs if pair[0] != pair[1])
        assert abs(logits[step, ours] - logits[step, theirs]) < TOLERANCE, sentence
    return logits


def test_explorer_agrees_with_pytorch_on_200_sentences(page, translator, builtin):
    ours = [*AWKWARD, *(pair[0] for pair in [*sample_captions(), *builtin.val])]
    sentences = list(dict.fromkeys(ours))[:200]
    assert len(sentences) == 200
    sources = pad([[*translator.passages(each)[0].source, END_ID] for each in sentences])
    for sentence, greedy in zip(sentences, greedy_search(translator.model, sources), strict=True):
        assert_agrees(ask(page, sentence), translator, sentence, greedy)


class Removed(FeedForward):
    def forward(self, x):
        return torch.zeros_like(x)


def attend(on, scale, query, key, value, mask, dropout):
    return scaled_dot_product_attention(query, key, value * on[:, None, None], mask, scale=scale)


def switched(translator, off):
    """The changes as chapters 1 to 4 make them."""
    translator = copy.deepcopy(translator)
    for name in off:
        if name.endswith("positions"):
            translator = translator.with_block(
                "SinusoidalPositions", torch.nn.Identity, within=name
            )
        if name.endswith("feed_forward"):
            translator = translator.with_block("FeedForward", Removed, within=name)
    for path, block in translator.model.named_modules():
        if path.endswith("attention"):
            on = torch.tensor([f"{path}.{head}" not in off for head in range(block.heads)])
            block.attend = partial(attend, on, 1 if "scale" in off else None)
    return translator


def every_switch(model):
    yield "scale"
    for path, block in model.named_modules():
        if path.endswith(("positions", "feed_forward")):
            yield path
        if path.endswith("attention"):
            yield from (f"{path}.{head}" for head in range(block.heads))


def test_explorer_switch_agrees_with_the_same_change_in_python(page, translator):
    sentence, switches = "A cat chases a dog.", list(every_switch(translator.model))
    assert len(switches) == 1 + 2 + 7 + 40
    first_step = assert_agrees(ask(page, sentence), translator, sentence)[0]
    for name in switches:
        logits = assert_agrees(ask(page, sentence, [name]), switched(translator, [name]), sentence)
        assert (logits[0] - first_step).abs().max() > 10 * TOLERANCE, name


def test_explorer_switches_agree_in_combination(page, translator):
    switches, chance = list(every_switch(translator.model)), random.Random(0)
    combinations = [chance.sample(switches, count) for count in (3, 8, 20, 50)]
    combinations.append(["scale", "source_positions", "target_positions"])
    for off, (sentence, _) in zip(combinations, sample_captions(), strict=False):
        run = ask(page, sentence, off)
        assert_agrees(run, switched(translator, off), sentence)
        assert run["asTrained"] == translator.translate(sentence, beam=1)


def test_explorer_stops_at_the_librarys_length_limit(page, translator):
    sentence, off = (
        "A nurse is reading a book.",
        [f"decoder.layers.{i}.feed_forward" for i in range(3)],
    )
    run = ask(page, sentence, off)
    assert len(run["target"]) == len(run["source"]) + 50
    assert_agrees(run, switched(translator, off), sentence)


def test_explorer_search_never_picks_a_forbidden_token(modules):
    stubborn = "{ encode() {}, step: () => Float32Array.of(9, 0, 8, 7, 1, 5, 5, 2, 3) }"
    written = modules.evaluate(f"greedySearch({stubborn}, [4, 3]).map(it => it.candidates[0].id)")
    assert written == [5, END_ID]  # and of two equal scores the first, as argmax takes


def test_explorer_tokeniser_equals_sentencepiece_on_random_text(modules, translator):
    vocabulary, chance = translator.vocabulary, random.Random(0)
    pieces = vocabulary.pieces(range(len(vocabulary)))
    spaces = [chr(code) for code in range(0x3001) if chr(code).isspace()]
    odd = [*spaces, *"▁▁▁\ufeff\u180e\u200b\0\u0301\u0308\u212b犬🐕ssllee", *pieces[:4]]
    texts = ["", " ", "▁", "▁ ▁"] + [
        "".join(chance.choice(chance.choice([odd, pieces])) for _ in range(chance.randint(1, 12)))
        for _ in range(3000)
    ]
    special = [0, 1, 2, 3, pieces.index("▁")]
    lists = [
        [chance.choice(chance.choice([special, range(len(pieces))])) for _ in range(count % 7)]
        for count in range(1000)
    ]
    script = """text => {
        const [pieces, texts, lists] = JSON.parse(text), vocabulary = new Vocabulary(pieces);
        const encoded = texts.map(it => [vocabulary.encode(it), vocabulary.unknownCharacters(it)]);
        return JSON.stringify([encoded, lists.map(it => vocabulary.decode(it))]);
    }"""
    encoded, decoded = json.loads(modules.evaluate(script, json.dumps([pieces, texts, lists])))
    for text, (ids, unknown) in zip(texts, encoded, strict=True):
        assert ids == vocabulary.encode(text), ascii(text)
        assert sorted(unknown) == vocabulary.unknown_characters(text), ascii(text)
    assert decoded == [vocabulary.decode(ids) for ids in lists]


def test_explorer_cuts_and_respells_text_as_the_library_does(modules, translator):
    chance = random.Random(0)
    odd = [
        *(
            "Mr.",
            "mr.",
            "U.S.",
            "J.",
            "No.",
            "no.",
            "etc.",
            "p.m.",
            "3.5",
            "7.",
            "NASA",
            "I'm",
            "The",
        ),
        *(
            "T-shirt",
            "man's",
            "café",
            "犬。",
            "「犬！」と",
            "Собака.",
            "runs.A",
            "\n",
            "\n\n",
            "\u200e",
        ),
        *('"Stop."', "(Why?)", "...", "…", ". .", "!", "« Oui ! »", "。"),
    ]
    texts = []
    for caption, _ in sample_captions() * 15:
        words = caption.split()[: chance.randint(1, 12)]
        for word in chance.sample(odd, chance.randint(0, 4)):
            words.insert(chance.randint(0, len(words)), word)
        write = chance.choice([str, str.upper, str.title, str.lower])
        share = chance.choice([0.3, 0.8, 1])
        texts.append(" ".join(write(w) if chance.random() < share else w for w in words))
    script = """([pieces, rules, texts]) => {
        const speller = new Speller(new Vocabulary(pieces));
        const cut = text => splitLines(text).flatMap(line => splitSentences(clean(line), rules));
        return texts.map(text => cut(text).map(sentence => speller.respell(sentence)));
    }"""
    pieces = translator.vocabulary.pieces(range(len(translator.vocabulary)))
    found = modules.evaluate(script, [pieces, text_rules(), texts])
    for text, sentences in zip(texts, found, strict=True):
        assert sentences == [each.text for each in translator.passages(text) if each.text], text


def test_explorer_treats_numbers_as_the_library_does(modules):
    chance = random.Random(0)
    numbers = [
        "2",
        "3",
        "10",
        "24",
        "41",
        "241",
        "245",
        "500",
        "3.5",
        "3,5",
        "35",
        "1,000",
        "1000",
        "100",
        "12,500",
        "10:30",
        "007",
    ]
    words = [*numbers, "Zwei", "dreizehn", "dritte", "zwei41", "und", "und", "und"]
    pairs = [
        [" ".join(chance.sample(side, chance.randint(1, 3))) for side in (numbers, words)]
        for _ in range(1000)
    ]
    script = """([rules, pairs]) => pairs.map(
        pair => [lostNumbers(...pair, rules), repairNumbers(...pair, rules)])"""
    assert modules.evaluate(script, [text_rules(), pairs]) == [
        [lost_numbers(*pair, "de"), repair_numbers(*pair, ("en", "de"))] for pair in pairs
    ]


def test_explorer_translates_a_whole_text_as_the_library_does(page, translator):
    text = "A player with the number 241 is running. TWO DOGS ARE PLAYING. Mr. Smith Is Reading."
    found = page.evaluate("async text => (await reply({ text, off: [] })).translation", text)
    assert found == translator.translate(text, beam=1) and "241" in found


def test_explorer_reads_the_stored_weights_exactly(modules):
    stored = load_file(PRETRAINED / "model.safetensors")
    script = """() => {
        const parts = [...document.scripts].map(script => script.payload).filter(Boolean).slice(1);
        const sums = Object.entries(readWeights(parts.join(""))).map(([name, rows]) => {
            let sum = 0, place = 0;
            for (const row of rows) for (const x of row) sum += x * (++place % 251);
            return [name, sum];
        });
        return Object.fromEntries(sums);
    }"""
    # These sums of 16-bit numbers are exact in 64 bits, so one wrong bit would show.
    assert modules.evaluate(script) == {
        name: (weight.double().flatten() * (torch.arange(1, weight.numel() + 1) % 251)).sum().item()
        for name, weight in stored.items()
    }
