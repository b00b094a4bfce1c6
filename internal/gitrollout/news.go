// Package gitrollout decides what a commit means for the rollouts in Git, and when one may start. It is pure.
package gitrollout

import (
	"cmp"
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

// Changed compares two commits, as the same hubs read them. base is nil if it is not known, and nothing then counts as merged.
func Changed(base, head catalog.Fleet) News {
	news := News{}
	for _, file := range head.Rollouts() {
		name, n := file.Request.Name, wire.FileNews{Origin: OriginOf(file)}
		if base != nil {
			was := base.Rollout(name)
			before := OriginOf(was)
			switch {
			case was == nil:
				// The repair of a kustomization brings to light what may have been there for years.
				n.Merged = true
				for i, c := range head {
					own := c.Rollout(name)
					n.Merged = n.Merged && (own == nil || !base[i].SameFile(c, own.File) || !base[i].Hides(c, own))
				}
			case before == n.Origin:
				continue
			default:
				n.Merged, n.Enabled = file.Valid() && before.Content != n.Origin.Content, file.Valid() && before.Paused && !n.Origin.Paused
			}
		}
		news[name] = n
	}
	for _, was := range base.Rollouts() {
		name := was.Request.Name
		gone := head.Rollout(name) == nil
		for i, c := range base {
			gone = gone && (c.Rollout(name) == nil || !head[i].Hides(c, c.Rollout(name)))
		}
		if gone {
			news[name] = wire.FileNews{Removed: true}
		}
	}
	return news
}

// Audit finds what comparing commits cannot: a file that the hub has no record of, or another, or one with work left.
// again is true if one may be gone from Git, which only an audit with every file readable can tell.
func Audit(repo string, head catalog.Fleet, records map[string]wire.FileRecord) (news News, again bool) {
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
		case record.Removed || head.Readable():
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
		record.Content, record.Stage, record.Note, record.FoundAt = content, wire.FileWaiting, "", ""
		if slices.Contains(record.Past, content) {
			record.Stage, record.Note = wire.FileSpent, spentNote
		} else if !news.Enabled && (!news.Merged || foundBroken) {
			if record.Stage, record.Note = wire.FileDormant, foundNote; !foundBroken {
				record.FoundAt = news.Commit
			}
		}
	case record.Stage == wire.FileDormant && news.Merged && record.FoundAt != "" && record.FoundAt == news.Commit:
		record.Stage, record.Note, record.FoundAt, changed = wire.FileWaiting, "", "", true
	case record.Stage == wire.FileDormant && news.Enabled && changed:
		record.Stage, record.Note, record.FoundAt = wire.FileWaiting, "", ""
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

// Merge returns the latest of the hubs' copies of a record. What any of them shows as started stays so.
func Merge(copies []wire.FileRecord) wire.FileRecord {
	merged := slices.MaxFunc(copies, func(a, b wire.FileRecord) int {
		return cmp.Or(cmp.Compare(a.Serial, b.Serial), cmp.Compare(len(a.Stage), len(b.Stage)))
	})
	merged.Past, merged.Commits = slices.Clone(merged.Past), slices.Clone(merged.Commits)
	for _, other := range copies {
		spent := other.Past
		switch started := other.Stage == wire.FileStarted; {
		case started && other.Content == merged.Content && merged.Stage != wire.FileSpent:
			merged.Stage, merged.Note = wire.FileStarted, ""
		case started:
			spent = append(slices.Clone(spent), other.Content)
		}
		for _, content := range spent {
			if !slices.Contains(merged.Past, content) && len(merged.Past) < maxPast {
				merged.Past = append(merged.Past, content)
			}
		}
	}
	if merged.Stage == wire.FileWaiting && slices.Contains(merged.Past, merged.Content) {
		merged.Stage, merged.Note = wire.FileSpent, spentNote
	}
	return merged
}
