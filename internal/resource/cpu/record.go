package cpu

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// These types are format 1 of the ledger. Nodes hold such records from earlier releases: fields may only be added.

// podRecord is the record of one pod.
type podRecord struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Direct is set if the runtime must not update the pod's containers.
	Direct bool `json:"direct,omitempty"`
	// Weight is the pod's own weight. It is 0 while the agent leaves the pod's priority alone.
	Weight cgroups.Weight `json:"weight,omitempty"`
	// Request is the granted one that Weight stands for, and Limit the last that the spec showed.
	Request units.Millicores `json:"request,omitempty"`
	Limit   units.Millicores `json:"limit,omitempty"`
	// Written is the last weight that the agent gave the pod.
	Written cgroups.Weight `json:"written,omitempty"`
	// Containers is keyed by runtime id.
	Containers map[string]*containerRecord `json:"containers,omitempty"`
}

// containerRecord is the record of one container.
type containerRecord struct {
	Name string `json:"name"`
	// Own is what its cgroup held, and Limit the limit that this stands for.
	Own   units.Bandwidth  `json:"own"`
	Limit units.Millicores `json:"limit,omitempty"`
	// Stored is what the runtime's record held. It is nil if the agent never asked to change that.
	Stored *units.Bandwidth `json:"stored,omitempty"`
	// Sent holds the last two values given to the runtime: the later one may not have arrived.
	Sent []units.Bandwidth `json:"sent,omitempty"`
	// Nested holds the quotas that the agent has lifted from cgroups below the container's, by path.
	Nested map[string]units.Bandwidth `json:"nested,omitempty"`
	// Guessed is set if the record was lost and rebuilt, so that Sent is unknown.
	Guessed bool `json:"guessed,omitempty"`
}

// corrections holds the QoS cgroups whose weight is not the kubelet's.
type corrections map[corev1.PodQOSClass]correction

// correction is a QoS cgroup's weight as the kubelet last set it, and as the agent did.
type correction struct {
	Own     cgroups.Weight `json:"own"`
	Written cgroups.Weight `json:"written"`
}

// UnmarshalJSON refuses a record that is not safe to use.
func (r *podRecord) UnmarshalJSON(text []byte) error {
	type plain podRecord
	if err := json.Unmarshal(text, (*plain)(r)); err != nil {
		return err
	}
	if r.Containers == nil {
		r.Containers = map[string]*containerRecord{}
	}
	for id, c := range r.Containers {
		if c == nil || c.Own.Period <= 0 {
			return fmt.Errorf("container %q has no period", id)
		}
	}
	return nil
}

func (r *containerRecord) wasSent(b units.Bandwidth) bool {
	return slices.ContainsFunc(r.Sent, func(sent units.Bandwidth) bool { return near(sent, b) })
}
