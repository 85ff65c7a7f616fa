package stats

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// Status is the answer of /status: the last tick, and more. Its JSON can be read as a [Record].
type Status struct {
	Record
	// Brief is set if the asker wants nothing that grows with the number of pods, where it can be left out.
	Brief bool `json:"-"`
	// Stalled is set if the loop has stopped turning, so that the tick is an old one.
	Stalled bool `json:"stalled,omitempty"`
	// Actions covers the last [HistoryLength], and ends with the latest.
	Actions []ActionRun `json:"actions"`
	// Totals is what each namespace's BE pods have got since the agent's first tick, which was at Since.
	Totals Accounts  `json:"totals,omitempty"`
	Since  time.Time `json:"since"`
	// AllPods holds the pods of both classes, measured when asked. /status?brief leaves it out.
	AllPods []MeasuredPod `json:"allPods,omitempty"`
}

// MeasuredPod is a pod of either class.
type MeasuredPod struct {
	Namespace string           `json:"namespace"`
	Name      string           `json:"name"`
	Class     podtracker.Class `json:"class"`
	// Rule says what decided Class.
	Rule string             `json:"rule"`
	QoS  corev1.PodQOSClass `json:"qosClass"`
	// Containers holds the running containers whose cgroups could be read.
	Containers []MeasuredContainer `json:"containers"`
}

// MeasuredContainer is what a container's cgroup shows.
type MeasuredContainer struct {
	Name string           `json:"name"`
	Use  units.Millicores `json:"useMillicores"`
	// Quota is the one in force, whoever set it, or 0 for none.
	Quota units.Millicores `json:"quotaMillicores"`
	// Throttled is a share of the periods in which the container ran.
	Throttled units.Percent `json:"throttledPercent"`
}

// Measure returns the node's pods. It may take a moment, and is called concurrently.
type Measure func(context.Context) []MeasuredPod

// describe has each part put its report into words, and adds what only the server can know.
func (s *Status) describe() {
	s.Parts = slices.Clone(s.Parts)
	for i := range s.Parts {
		if part := &s.Parts[i]; part.Describe != nil {
			part.Description = part.Describe(s)
		}
	}
	if s.Stalled {
		s.Conditions = slices.Concat([]Condition{{
			Reason: "Stalled", Severity: Failure, Check: CheckAgent,
			Message: "the agent has stalled: its last tick is an old one", Fix: SeeLog,
		}}, s.Conditions)
	}
}

// plainStatus is a Status without its methods for JSON.
type plainStatus Status

// MarshalJSON adds each part's figures under the part's name.
func (s Status) MarshalJSON() ([]byte, error) {
	text, err := json.Marshal(plainStatus(s))
	if err != nil {
		return nil, err
	}
	for _, part := range s.Parts {
		if part.Figures == nil {
			continue
		}
		member, err := json.Marshal(map[string]any{part.Part: part.Figures})
		if err != nil {
			return nil, err
		}
		// Both are objects. A comma takes the place of the two braces that meet.
		text = slices.Concat(text[:len(text)-1], []byte(","), member[1:])
	}
	return text, nil
}

// UnmarshalJSON keeps each part's figures as they came, so that a reader can pass them on without knowing them.
func (s *Status) UnmarshalJSON(text []byte) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(text, &members); err != nil {
		return err
	}
	if err := json.Unmarshal(text, (*plainStatus)(s)); err != nil {
		return err
	}
	for i, part := range s.Parts {
		if figures, has := members[part.Part]; has {
			s.Parts[i].Figures = figures
		}
	}
	return nil
}
