"""Names a language from a fence's tag, a path or the code itself."""

import re

# Each language with its file suffixes and the other tags that fences use for it.
_SPELLINGS = {
    "python": "py pyi python3",
    "go": "golang",
    "javascript": "js jsx mjs cjs node",
    "typescript": "ts mts cts",
    "tsx": "",
    "java": "",
    "c": "h",
    "cpp": "cc cxx hpp hh hxx c++",
    "rust": "rs",
    "kotlin": "kt kts",
    "csharp": "cs c#",
    "ruby": "rb rake",
    "elixir": "ex exs",
    "gdscript": "gd",
    "haskell": "hs",
    "perl": "pl pm",
    "shell": "sh bash zsh",
    "powershell": "ps1",
    "markdown": "md mdx",
    "yaml": "yml",
    "json": "jsonc json5",
    "ini": "cfg",
    "make": "makefile mk",
    "docker": "dockerfile",
    "terraform": "tf hcl",
    "html": "htm",
    "groovy": "gradle",
    "diff": "patch udiff",
    "text": "txt plain plaintext",
} | dict.fromkeys(
    re.split(" ", "toml sql css scss xml php swift scala dart lua zig vue svelte proto graphql cmake rst nix mod"), ""
)
_LANGUAGE = {word: name for name, words in _SPELLINGS.items() for word in (name, *words.split())}
_FAMILY = {"typescript": "javascript", "tsx": "javascript", "cpp": "c", "scss": "css"}

_SIGNS = {
    "python": r"^\s*(?:async )?def \w+\(.*:$|^from [\w.]+ import |^class \w+(?:\(.*\))?:$",
    "go": r"^func [\w(].*\{$|^package \w+$|^type \w+ struct \{",
    "rust": r"^\s*(?:pub )?(?:async )?fn \w+[(<]|^use \w+::",
    "c": r"^#(?:include [<\"]|pragma once)",
    "javascript": r"^(?:export )?(?:async )?function \w+\(|^import .* from ['\"]|^export const ",
    "java": r"^(?:package|import) [\w.]+;",
    "markdown": r"\A#{2,4} \w.*\n\n",
}
_SIGN = {name: re.compile(sign, re.MULTILINE) for name, sign in _SIGNS.items()}


def language_of_tag(tag: str) -> str:
    name = _LANGUAGE.get(tag.lower(), tag.lower())
    return "" if name == "text" else name


def language_of_path(path: str) -> str:
    """Empty for a suffix that is not known here."""
    name = path.rpartition("/")[2].lower()
    if "." not in name and name not in ("makefile", "dockerfile"):
        return ""
    return _LANGUAGE.get(name.rpartition(".")[2], "")


def language_of_code(text: str) -> str:
    lines = "\n".join(line[:200] for line in text[:4000].split("\n") if line.strip() or not line)
    return next((name for name, sign in _SIGN.items() if sign.search(lines)), "")


def family(language: str) -> str:
    """Models tag TypeScript as JavaScript and C++ as C, and a header's suffix does not tell the last two apart."""
    return _FAMILY.get(language, language)


def suits(language: str, path: str) -> bool:
    """Whether code in this language could belong in that file."""
    if target := language_of_path(path):
        return not language or family(language) == family(target)
    is_script = "." not in path.rpartition("/")[2] and language in ("shell", "python", "ruby", "perl")
    return is_script or language not in _SPELLINGS or language == "ini"
