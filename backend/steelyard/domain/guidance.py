"""Where a repository keeps what it has to tell the models."""

GUIDELINE_FILES = (
    ".steelyard/guidelines.md",
    "REVIEW.md",
    "AGENTS.md",
    "CLAUDE.md",
    ".github/copilot-instructions.md",
    ".cursorrules",
    "STYLEGUIDE.md",
    "CONTRIBUTING.md",
    ".github/CONTRIBUTING.md",
)
GUIDANCE_FOLDERS = (".steelyard/specialists", ".steelyard/knowledge")


def is_guidance(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return path in GUIDELINE_FILES or (folder in GUIDANCE_FOLDERS and name.lower().endswith(".md"))
