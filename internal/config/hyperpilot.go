package config

import (
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v3"

	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/internal/setting"
)

// conversion is the value that a key would have if a section of be-controller's file were adopted.
type conversion struct{ value, from string }

// convert works out what such a section stands for. It never fails, and changes no setting.
// Gleaner's own keys in the file win.
func (r *reader) convert(theirs setting.Key, section *yaml.Node) {
	scratch := new(Default()).Keys()
	advice := ", and there is nothing in it to adopt: remove it"
	for name, value := range pairs(section) {
		to := theirs.Converts[name.Value]
		key, known := lookUp(scratch, to.To)
		if !known || r.setBy[key.Name] != "" || setting.IsNull(value) {
			continue
		}
		byDefault := key.Write()
		if err := key.Read(value); err != nil {
			r.Warn(fmt.Sprintf("line %d: %s.%s cannot be converted: %v",
				name.Line, theirs.Name, name.Value, excerpt.Error(err)))
			continue
		}
		text := key.Write()
		if to.Negated {
			text = strconv.FormatBool(text == "false")
		}
		if text != byDefault {
			r.config.converted[key.Name] = conversion{text, theirs.Name}
			advice = ": to adopt it, put the section " + sectionOf(key) +
				" that `gleaner config check` prints in its place"
		}
	}
	r.Warn("an agent ignores " + theirs.Name + advice)
}
