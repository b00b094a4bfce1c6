package yamldoc

import "strings"

// Suggest returns the fix for a misspelt word: the nearest of the right ones, or otherwise if
// none is near.
func Suggest(word string, right []string, otherwise string) string {
	if len(word) > maxQuoted {
		return otherwise
	}
	lower := strings.ToLower(word)
	best, least := "", min(len(word)/3, 4)+1
	for _, candidate := range right {
		if d := EditDistance(lower, strings.ToLower(candidate)); d < least || (d == least && candidate < best) {
			best, least = candidate, d
		}
	}
	if best == "" {
		return otherwise
	}
	return "did you mean " + Quote(best) + "?"
}

// EditDistance counts the insertions, deletions, changes and swaps that turn a into b.
func EditDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := previous[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
