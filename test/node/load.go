package node

import (
	"context"
	"fmt"

	"encoding/json"
)

// ownLoadFile stands in for /proc/stat under [Options.OwnLoad].
const ownLoadFile = "/run/own-load"

// baseSpec is what containerd starts from for each container under [Options.OwnLoad].
const baseSpec = "base-spec.json"

// showOwnLoad covers /proc/stat on the node, and has containerd do the same in every container.
func (n *Node) showOwnLoad(ctx context.Context) error {
	if !n.options.OwnLoad {
		return nil
	}
	if err := n.Service(ownLoad).Start(ctx); err != nil {
		return err
	}
	// ctr prints containerd's default without asking the daemon.
	text, err := n.Run(ctx, "ctr", "oci", "spec")
	if err != nil {
		return err
	}
	spec, err := withOwnLoad([]byte(text))
	if err != nil {
		return fmt.Errorf("change containerd's default runtime spec: %w", err)
	}
	return writeFile(n.sandbox.path(baseSpec), string(spec))
}

// withOwnLoad adds the mount to a runtime spec. It also drops what the CRI plugin drops from the default, but would
// keep in a base spec.
func withOwnLoad(text []byte) ([]byte, error) {
	var spec struct {
		Version string                     `json:"ociVersion"`
		Process map[string]json.RawMessage `json:"process"`
		Root    json.RawMessage            `json:"root"`
		Mounts  []json.RawMessage          `json:"mounts"`
		Linux   json.RawMessage            `json:"linux"`
	}
	if err := json.Unmarshal(text, &spec); err != nil {
		return nil, err
	}
	delete(spec.Process, "rlimits")
	delete(spec.Process, "noNewPrivileges")
	const mount = `{"type":"bind","source":"` + ownLoadFile + `","destination":"/proc/stat","options":["bind","ro"]}`
	spec.Mounts = append(spec.Mounts, json.RawMessage(mount))
	return json.Marshal(spec)
}
