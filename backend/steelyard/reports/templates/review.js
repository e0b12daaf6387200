const form = document.getElementById("filters");
const cards = [...document.querySelectorAll("article")].map((card) => ({
  card,
  text: card.textContent.toLowerCase(),
  reviewers: JSON.parse(card.dataset.reviewers),
}));

function applyFilters() {
  const { words, severity, reviewer, fresh, folded, count } = form.elements;
  const wanted = words.value.toLowerCase().split(/\s+/);
  for (const { card, text, reviewers } of cards) {
    card.hidden = !(
      wanted.every((word) => text.includes(word)) &&
      (!severity.value || card.dataset.severity === severity.value) &&
      (!reviewer.value || reviewers.includes(reviewer.value)) &&
      (!fresh.checked || card.dataset.novelty === "new") &&
      (folded.checked || !("folded" in card.dataset))
    );
  }
  count.value = `${cards.filter(({ card }) => !card.hidden).length} of ${cards.length}`;
}

if (form) {
  form.addEventListener("input", applyFilters);
  form.addEventListener("submit", (event) => event.preventDefault());
  applyFilters();
}
