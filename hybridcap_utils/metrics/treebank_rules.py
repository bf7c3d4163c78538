"""What the COCO caption tool takes for a token. Tests hold these patterns to the tool itself."""

# ruff: noqa: RUF001 (curly quotes and dashes are the subject here)


def _any_of(words: str) -> str:
    """A pattern for one of these words. A capital must be a capital, and the rest may be either."""
    longest_first = sorted(words.split(), key=len, reverse=True)
    small = "|".join(word for word in longest_first if word.islower())
    capital = [f"{word[0]}(?i:{word[1:]})" for word in longest_first if not word.islower()]
    return "(?:" + "|".join([*capital, f"(?i:{small})"] if small else capital) + ")"


# Abbreviations, which keep their full stop.
CLOSING = _any_of(
    "jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri "
    "ala ariz Az Ark calif colo conn ct dak Del fla ga Ill ind kan kans ky La Mass md mich minn "
    "Miss mo mont neb nev okla Ore Pa penn tenn Tex va vt Wash wis wisc wyo "
    "inc co cos corp pte ptes pty ptys ltd plc rt bancorp bhd assn univ intl sys "
    r"tel est ext sq jr sr bros ed\.d ph\.d blvd rd esq etc al seq bldg"
)
OPENING = _any_of(
    "mr mrs ms dr drs prof profs sen sens rep reps atty attys lt col gen messrs gov govs adm rev "
    "maj sgt cpl pvt capt st ste ave pres lieut hon brig cmdr comdr pfc spc supt supts det mt ft "
    "adj adv asst assoc ens insp mlle mme msgr sfc invt elec natl mfg mtg dept ph vs alex wm jos "
    "cie cf treas"
)
NUMBERING = _any_of("ca fig figs prop no nos art pp op")
# After one of these, "B." is taken for the end of a sentence and not for an initial.
SENTENCE_OPENER = _any_of(
    "A About According Additionally After An As At But Earlier He Her Here However If In It Last "
    r"Many More Mr\. Ms\. Now Once One Other Our She Since So Some Such That The Then There These "
    "They This We What When While Yet You"
)
FILE_TYPE = _any_of(
    "bat bmp c class cgi cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php "
    "pl png ppt ps py sql tar txt wav x xml zip"
)

ALPHA = r"[^\W\d_²³¹¼-¾⁰-₉⅐-\u2bff\U00010000-\U0010ffff]"
MARK = (  # a soft hyphen, an accent, or a vowel of a script that writes them as marks
    r"[\xad\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u0e3a\u0e40-\u0ecd"
    r"\u0f71-\u0fbc\u102b-\u103e\u17b4-\u17d3]"
)
# Some characters fit two of these. "?>" tries only one, or a long word could take for ever.
LETTER = rf"(?>{ALPHA}|{MARK}|&[aeiouAEIOU](?:acute|grave|uml);)"
IN_WORD = rf"(?>{LETTER}|\d)"
ALNUM = rf"(?:{ALPHA}|\d)"
WORD = rf"{LETTER}{IN_WORD}*(?:[.!?]{LETTER}{IN_WORD}*)*"
APOSTROPHE = r"(?:['’\x92]|&apos;)"
TICK = r"(?:['’\x92`‘‛\x91]|&apos;)"  # an apostrophe, or what is typed in place of one
CLITIC = rf"{APOSTROPHE}(?i:[smd]|re|ve|ll)"
NOT = rf"[nN]{TICK}[tT]"
WITH_THE_US = r"(?i:(?:canada|sino|korean|eu|japan|non)-u\.s|u\.s\.-u\.(?:k|s\.s\.r))"
ACRONYM = rf"(?:{WITH_THE_US}|[A-Za-z](?:\.[A-Za-z])+)"
NAME = r"[A-Za-z][A-Za-z0-9_:.-]*"
ATTRIBUTE = rf"""{NAME}(?: *= *(?:'[^'\n]*'|"[^"\n]*"))?"""
TAG = rf"<(?:[!?][A-Za-z-][^>\n]*|{NAME}(?: +{ATTRIBUTE})* */?|/{NAME}) *>"
PART = rf"(?:[dDoOlL]{TICK}{ALNUM})?{ALNUM}+"
COMPOUNDS = [
    rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*(?:-(?:{ACRONYM}\.|[A-Za-z0-9\xad]+))+",  # 3.5-inch
    rf"{PART}(?:[-_‐‑]{PART})*",  # 5th, o'clock, t-shirt
    r"[A-Z]+(?:(?:&(?i:amp);|[+&])[A-Z]+)+",  # AT&T
]
PATH = r"""[^\s"<>|()]+[^\s"<>|.!?(){},-]"""
EYE = r"[-^x=~<>']"
QUOTE = r"[`‘’‚‛“”„‟‹›«»\x91-\x94]"

# Where a rule has a group named "token", that is all it takes. The rest must only follow.
RULES = [
    r"(?i:c\+\+|[cf]#)",
    r"(?i:(?P<token>can)not)",
    r"(?i:(?=gonna|gotta|wanna|lemme|gimme)(?P<token>...)..)",
    r"(?i:(?P<token>'t)(?:is|was))",
    TAG,
    r"&(?i:amp|[mn]dash|md|lt|gt|quot|nbsp|#\d+);",
    rf"(?P<token>{WORD}){CLITIC}",
    rf"(?P<token>[A-Za-z\xad]*[A-MO-Za-mo-z]\xad*){NOT}",
    WORD,
    # Words that keep their apostrophe.
    rf"(?i:(?:dunkin|somethin|ol|[ldj]){APOSTROPHE})",
    rf"(?i:{APOSTROPHE}(?:n{APOSTROPHE}?|em|[2-9]0s|till?|cause))",
    rf"[A-HJ-XZn]{TICK}{ALPHA}{{2,}}",
    rf"{ALPHA}+[aeiouyAEIOUY]{TICK}[aeiouA-Z]{ALPHA}*",
    r"(?i:cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l)",
    rf"(?i:o{TICK}o|cap{APOSTROPHE}n|c{APOSTROPHE}est)",
    rf"(?P<token>[yY]{APOSTROPHE}){ALPHA}",
    # Addresses.
    r"""(?i:https?)://[^\s"<>|(){}]+[^\s"<>|.!?(){},-]""",
    rf"""(?i:www)\.(?:[^\s"<>|.!?(){{}},]+\.)+[A-Za-z]{{2,4}}(?:/{PATH})?""",
    rf"""(?:[^\s"`'<>|.!?(){{}},-_$]+\.)+(?i:com|net|org|edu)(?:/{PATH})?""",
    r"""(?:<|&lt;)?[A-Za-z0-9][^\s"<>|(){}]*@(?:[^\s"<>|(){}.]+\.)*[^\s"<>|(){}.]+>?""",
    rf"@[A-Za-z_][A-Za-z_0-9]*|#{LETTER}+",
    rf"(?P<token>{CLITIC})[^A-Za-z]",
    NOT,
    # Numbers.
    r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}",
    r"[-+]?(?:\d*(?:[.:,\xad]\d+)+|\d+)",
    r"[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)",
    r"(?:\d{1,4}[- \xa0])?\d{1,4}(?:\\?/|⁄)\d{1,4}",
    r"(?i:-[lr][rcs]b-|pro-|anti-|s&p-500)",
    r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}(?:\\?/[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}){1,2}",  # and/or
    r"[A-Z]*\$",
    # Full stops.
    rf"(?P<token>{NUMBERING}\.)\s?\d",
    rf"(?P<token>[A-Za-z])\.\s+(?:{SENTENCE_OPENER}|{TAG})\s",
    rf"(?P<token>{CLOSING}\.)(?s:..)?",
    rf"(?:{ACRONYM}|{OPENING}|[A-Za-z])\.",
    rf"(?P<token>{ACRONYM})\s",
    rf"(?P<token>{APOSTROPHE}\d\d)\s",
    rf"(?P<token>{IN_WORD}+(?:\.{IN_WORD}+)*\.{FILE_TYPE})[\s.?!,]",
    *(rf"(?P<token>{word}\.)[,;:、]" for word in [WORD, *COMPOUNDS]),
    # Telephone numbers.
    r"(?:\(\d{2,3}\)[ \xa0]?|\+{0,2}(?:\d{2,4}[- \xa0])?\d{2,4}[- \xa0])\d{3,4}[- \xa0]?\d{3,5}",
    r"(?:\+{0,2}\d{2,4}\.)?\d{2,4}\.\d{3,4}\.\d{3,5}",
    # Faces.
    r"(?P<token>[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])[^A-Za-z0-9]",
    rf"{EYE}_{EYE}|\({EYE}[_.]?{EYE}\)|\([\^x=~<>']-[\^x=~<>'`]\)",
    r"-+|\.{3,5}|(?:\.[ \xa0]){2,4}\.|@+|#+|_+|\*+|(?:\\\*){1,3}|[?!]+|<<|>>",
    *COMPOUNDS,
    r"(?P<token>')[A-Za-z]\S",
    CLITIC,
    rf"''|&apos;|{QUOTE}{{1,2}}",
    # Any other sign that it knows.
    r"[!-~¡-¿×÷–-‗†-‣…‰-‸※‾-⁂⁄⁺-⁾₊-₎₠₤€฿℀-⅏⅓-⅞←-\u2bff、。〒・！-／：-＠［-｀｛-･￠￡￥￦]",
]

# How a token is respelt: as a whole, a character at a time, or if it is a quote or a clitic.
BY_TOKEN = {
    **{"[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"},
    **{"€": "$", "¤": "$", "₠": "$", "£": "#", "¢": "cents"},
    **{"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"},
    **{"&lt;": "<", "&gt;": ">"},
}
BY_CHARACTER = str.maketrans({"(": "-lrb-", ")": "-rrb-", " ": "\xa0", "\xad": ""})
QUOTES = str.maketrans(
    dict.fromkeys("‘‛‹\x91", "`")
    | dict.fromkeys("’›\x92", "'")
    | dict.fromkeys("“«\x93", "``")
    | dict.fromkeys("”»\x94", "''")
)
QUOTED = rf"{CLITIC}|{NOT}|{QUOTE}+"
DROPPED = r"""''?|``?|[?!,:;"…–—―]|\.[.\xa0]*|-{0,4}|&(?:[mn]dash|md|quot|apos|nbsp);"""
