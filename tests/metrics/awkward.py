"""Seeded English of the kinds that tokenisers disagree on, and the COCO tool's tokens for it."""

# ruff: noqa: RUF001 (curly quotes and dashes are the subject here)

from random import Random

from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

PLAIN = (
    "a the The A An It This two red grey heron kite boat man woman sign shirt stands holds reads "
    "near on in with of and at sun wash ill art no mass bus"
)
AWKWARD = [
    "( ) [ ] { } (left) [sic] {x} (a) dog(s) (2019) (approx.) <b> </b> <br/> <unk> <3 < > << ->",
    "& % $ # @ + = * ~ ^ | \\ _ AT&T R&B b&w H&M's &amp; &quot; &#39; &lt; A&amp;W C++ C# 5% 99.9%",
    "$5 $5.99 US$20 $1,000 5$ £3 €4,50 50¢ ¥100 ₹20 #1 #23 #sunset #no2 @home 20°C 45° m² 3×4 © ™",
    "U.S. U.S U.S.A. U.K. u.s. D.C. a.m. P.M. e.g. i.e. etc. vs. Mr. Mrs. Dr. St. Mt. Jr. Ph.D.",
    "Inc. Co. Ave. Blvd. ft. in. lbs. oz. approx. No. no. Fig. Jan. Sept. Sat. Calif. Wash. Miss.",
    "J. K. B. x. I. J.K. J.R.R. W.C. U.S.-made non-U.S. St.Louis Dr.Pepper No.5 v1.2 T.V. T.V",
    "cannot Cannot gonna wanna gotta lemme gimme dunno kinda 'tis 'Twas y'all ma'am o'clock 'em",
    "can't won't isn't DON'T ain't it's I'm we're they've he'll she'd I'd've dog's dogs' James's",
    "can’t it’s dogs’ o’clock O'Neil O’Brien d'art l'eau rock'n'roll 'n' ’n’ ol' goin' c'mon 'til",
    "1 7 42 100 2020 3.5 .5 1,000 12:30 10:30am 5pm 1st 2nd 3D 4x4 1990s '90s '05 90's -5 +1 1.2.3",
    "1/2 3/4 2-1/2 ½ 1½ ⅔ 24/7 9/11 12/25/2020 2020-12-25 5'10\" 6' 3.5mm 3.5-inch 555-1234 (555)",
    "- -- --- ----- – — t-shirt well-to-do 5-year-old x-ray pre- anti- red–blue dog—cat a--b 1–2 ‑",
    "... .. .... … wait... wait…what !! ?! ??? ; : , . ! ? dog,cat dog.The dog;cat yes!no e‑mail",
    "/ and/or w/ w/o black/white km/h a/b/c/d N/A his/her-own café/bar I/O snake_case __init__",
    "http://example.com https://example.org/a_b?c=1&d=2 www.example.com example.com/shop Shop.net",
    "me@example.com first.last@example.org photo.jpg IMG_0042.JPG 001.png notes.txt example.co.uk",
    "café naïve piñata Zürich São crème-brûlée Beyoncé's smørrebrød Łódź Ελλάδα Москва 東京 µm",
    "🐶 😀😀 ❤️ ☀ ★ ✓ → • 👍🏽 👨‍👩‍👧 🇫🇷 dog🐕 :) :-( ;) :D ^_^ · ¿ ¡",
]
AROUND = [
    *['"{}"', "'{}'", "“{}”", "‘{}’", "«{}»", "`{}`", "\"'{}'\"", "“{}.”", '"{},"', "({})", "[{}]"],
    *[
        "**{}**",
        "*{}*",
        "_{}_",
        "**{}:**",
        "{},",
        "{}.",
        "{}.",
        "{}!",
        "{}?",
        "{};",
        "{}:",
        "{}...",
    ],
    *["{}'s", "{}’s", "{}-like", "{}).", "{}.)", "{}.,", "{}—and", "{}/", "{}\n"],
]
CHAT = [
    "The image shows {}. It appears to be {}, and there's {} in the background.",
    "**Overview:**\n\n1. **Subject**: {}\n2. **Setting** — {}\n\n- Text: “{}”\n",
    "### Description\nSure! Here's what I see: {} (likely {}); I can't tell whether it's {}…",
]


def phrase(random, longest=10):
    words = []
    for _ in range(random.randint(1, longest)):
        kind = PLAIN if random.random() < 0.6 else random.choice(AWKWARD)
        word = random.choice(kind.split())
        words.append(random.choice(AROUND).format(word) if random.random() < 0.25 else word)
    return " ".join(words)


def awkward_captions(count, seed=0):
    """One in ten is as long as a chat model's answer."""
    random = Random(seed)

    def answer():
        parts = random.choices(CHAT, k=3)
        return " ".join(part.format(*(phrase(random) for _ in range(3))) for part in parts)

    return [answer() if random.random() < 0.1 else phrase(random) for _ in range(count)]


def coco_tokenised(groups):
    """For each photo's list of texts, what the tool passes on to its metrics."""
    texts = {photo: [{"caption": text} for text in own] for photo, own in enumerate(groups)}
    return PTBTokenizer().tokenize(texts)
