package doctor

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
}

// findings collects the results of one check.
type findings []Finding

func (f *findings) add(verdict Verdict, detail, fix string) {
	*f = append(*f, Finding{Verdict: verdict, Detail: detail, Fix: fix})
}

// otherwise passes a check that has found nothing to say.
func (f *findings) otherwise(detail string) {
	if len(*f) == 0 {
		f.add(OK, detail, "")
	}
}

// unread reports a request that failed. A refusal is no fault of the cluster's, and only skips the check.
func (f *findings) unread(what string, err error) {
	if apierrors.IsForbidden(err) {
		f.add(Skipped, "no permission to "+what, "run `kubectl gleaner doctor` as a user who has it")
	} else {
		f.add(Failure, fmt.Sprintf("cannot %s: %v", what, err), "check the API server, and try again")
	}
}

// byNode folds the nodes that have the same finding, in the order in which each was first seen.
type byNode struct {
	order []Finding
	nodes map[Finding][]string
}

func (b *byNode) add(node string, found findings) {
	if b.nodes == nil {
		b.nodes = map[Finding][]string{}
	}
	for _, finding := range found {
		if b.nodes[finding] == nil {
			b.order = append(b.order, finding)
		}
		b.nodes[finding] = append(b.nodes[finding], node)
	}
}

func (b *byNode) addTo(f *findings) {
	for _, finding := range b.order {
		f.add(finding.Verdict, finding.Detail+" (on "+some(b.nodes[finding])+")", finding.Fix)
	}
}

// some names the first few of what may be thousands.
func some(names []string) string {
	const few = 3
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
