package agent

import (
	"log/slog"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/controller"
)

// modeLabelKey on a Node overrides the mode there.
const modeLabelKey = "gleaner.dev/mode"

// modeLabel follows the Node's label. It belongs to the loop's goroutine.
type modeLabel struct {
	node *kube.Node
	log  *slog.Logger

	text string
	mode controller.Mode
	// refused says why text is not obeyed.
	refused string
}

// override returns the label's mode, or "". A bad value, or a Node that has vanished, changes nothing.
func (l *modeLabel) override() controller.Mode {
	text, known := l.node.Label(modeLabelKey)
	if !known || text == l.text {
		return l.mode
	}
	l.text, l.refused = text, ""
	if mode, err := controller.ParseMode(text); err == nil || text == "" {
		l.mode = mode
	} else {
		l.refused = modeLabelKey + ": " + err.Error()
		l.log.Error("ignoring the node's "+modeLabelKey+" label", "error", err)
	}
	return l.mode
}
