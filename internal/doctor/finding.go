package doctor

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner.dev/gleaner/internal/excerpt"
)

// Verdict is the outcome of a check.
type Verdict string

// The verdicts. After a warning Gleaner works, but does less than it could.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warn"
	Failure Verdict = "fail"
	Skipped Verdict = "skip"
)

// Finding is one result of a check, which may have several.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Fix says what to do. For a skipped check it says how to have it run.
	Fix string `json:"fix,omitempty"`
	// reason is that of the condition behind the finding, if there is one.
	reason string
}

// findings collects the results of one check.
type findings []Finding

func (f *findings) add(verdict Verdict, detail, fix string) {
	*f = append(*f, Finding{Verdict: verdict, Detail: detail, Fix: fix})
}

func warning(detail, fix string) findings {
	return findings{{Verdict: Warning, Detail: detail, Fix: fix}}
}

// otherwise passes a check that has found nothing to say.
func (f *findings) otherwise(detail string) {
	if len(*f) == 0 {
		f.add(OK, detail, "")
	}
}

const asAnother = "run `kubectl gleaner doctor` as a user who has it"

// unread reports a request that failed. A refusal is no fault of the cluster's, and only skips the check.
func (f *findings) unread(what string, err error) {
	if apierrors.IsForbidden(err) {
		f.add(Skipped, "no permission to "+what, asAnother)
	} else {
		f.add(Failure, fmt.Sprintf("cannot %s: %v", what, err), "check the API server, and try again")
	}
}

// folded groups the nodes or pods that have the same finding, in the order in which each was first seen.
type folded struct {
	groups []*group
	byKey  map[groupKey]*group
}

// groupKey leaves out the message of a condition, which may hold one node's figures. One node can have several
// conditions of a reason, and index tells those apart.
type groupKey struct {
	Finding
	index int
}

type group struct {
	first Finding
	// same have the first one's very words, and alike only its reason.
	same, alike []string
}

func (b *folded) add(name string, found findings) {
	if b.byKey == nil {
		b.byKey = map[groupKey]*group{}
	}
	ofReason := map[string]int{}
	for _, finding := range found {
		key := groupKey{Finding: finding}
		if finding.reason != "" {
			key.Detail = ""
			key.index = ofReason[finding.reason]
			ofReason[finding.reason]++
		}
		g := b.byKey[key]
		if g == nil {
			g = &group{first: finding}
			b.byKey[key] = g
			b.groups = append(b.groups, g)
		}
		if finding == g.first {
			g.same = append(g.same, name)
		} else {
			g.alike = append(g.alike, name)
		}
	}
}

// addTo names each group's members after a word such as "on".
func (b *folded) addTo(f *findings, word string) {
	for _, g := range b.groups {
		where := word + " " + excerpt.Names(g.same)
		if len(g.alike) > 0 {
			where += "; likewise " + word + " " + excerpt.Names(g.alike)
		}
		f.add(g.first.Verdict, g.first.Detail+" ("+where+")", g.first.Fix)
	}
}
