// Package gitrollout decides what a commit means for the rollouts in Git, and when one may start. It is pure.
package gitrollout

import (
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// News has the news of each rollout's file by its name, without the repository and the commit.
type News map[string]wire.FileNews

// OriginOf is zero for a file that is missing or has an error.
func OriginOf(file *catalog.Rollout) (origin wire.Origin) {
	if file != nil && file.Valid() {
		origin = wire.OriginOf(file.Request)
		origin.ApprovedBy = file.ApprovedBy
	}
	return origin
}

// Changed compares two commits. base is nil if it is not known, and nothing then counts as merged.
func Changed(base, head *catalog.Catalog) News {
	news := News{}
	for _, file := range head.Rollouts() {
		n := wire.FileNews{Origin: OriginOf(file)}
		if base != nil {
			was := base.Rollout(file.Request.Name)
			before := OriginOf(was)
			switch {
			case was == nil:
				// The repair of a kustomization brings to light what may have been there for years.
				n.Merged = !base.SameFile(head, file.File) || !base.Hides(head, file)
			case before == n.Origin:
				continue
			default:
				n.Merged, n.Enabled = file.Valid() && before.Content != n.Origin.Content, file.Valid() && before.Paused && !n.Origin.Paused
			}
		}
		news[file.Request.Name] = n
	}
	if base != nil {
		for _, was := range base.Rollouts() {
			if head.Rollout(was.Request.Name) == nil && !head.Hides(base, was) {
				news[was.Request.Name] = wire.FileNews{Removed: true}
			}
		}
	}
	return news
}

// Audit finds what comparing commits cannot: a file that the hub has no record of, or another, or one with work left.
// again is true if one may be gone from Git, which only an audit with every file readable can tell.
func Audit(repo string, head *catalog.Catalog, records map[string]wire.FileRecord) (news News, again bool) {
	news = News{}
	for _, file := range head.Rollouts() {
		record, origin := records[file.Request.Name], OriginOf(file)
		if !record.Settled || record.Removed || record.Origin != origin {
			news[file.Request.Name] = wire.FileNews{Origin: origin}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		switch record := records[name]; {
		case record.Repo != repo || head.Rollout(name) != nil || record.Removed && record.Settled:
		case record.Removed || len(head.Unreadable()) == 0:
			news[name] = wire.FileNews{Removed: true}
		default:
			again = true
		}
	}
	return news, again
}

const (
	maxPast, maxCommits = 1000, 10

	foundNote = "it was in Git before ztpflow followed it, and may have run already, so it is not started; " +
		"to run it, rename it or use `ztpflow rollout start`"
	spentNote = "its file has had this content before, so it is not started again; to run it, rename it"
)

// Take notes news in a record.
func Take(record *wire.FileRecord, news wire.FileNews) {
	changed := record.Stage == "" || record.Origin != news.Origin || record.Removed != news.Removed
	// One that was found with an error is no newer for being corrected.
	foundBroken := record.Stage == wire.FileDormant && record.Content == "" && !record.Removed
	switch content := news.Origin.Content; {
	case record.Stage == "" || content != "" && content != record.Content:
		if record.Content != "" && record.Stage != wire.FileWaiting && !slices.Contains(record.Past, record.Content) {
			record.Past = append(record.Past[max(0, len(record.Past)+1-maxPast):], record.Content)
		}
		// No commit is left pending: one that is overtaken shares the fate of the next.
		if record.Settled {
			record.Commits = nil
		}
		record.Content, record.Stage, record.Note = content, wire.FileWaiting, ""
		if slices.Contains(record.Past, content) {
			record.Stage, record.Note = wire.FileSpent, spentNote
		} else if !news.Enabled && (!news.Merged || foundBroken) {
			record.Stage, record.Note = wire.FileDormant, foundNote
		}
	case record.Stage == wire.FileDormant && news.Enabled && changed:
		record.Stage, record.Note = wire.FileWaiting, ""
	}
	if changed && news.Origin.Content != "" && !slices.Contains(record.Commits, news.Commit) {
		if record.Commits = append(record.Commits, news.Commit); len(record.Commits) > maxCommits {
			record.Commits = slices.Delete(record.Commits, 1, 2)
		}
	}
	if changed {
		record.Settled = false
	}
	record.Repo, record.Origin, record.Removed = news.Repo, news.Origin, news.Removed
}
