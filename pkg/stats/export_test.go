package stats

// The tests that need the parts' figures are in another package, since the parts import this one.
var (
	WholeRecord  = wholeRecord
	WantGolden   = wantGolden
	Get          = get
	SettingsLine = settingsLine
)

const Loopback = loopback

// Lines encodes the record as an agent's first.
func (r *Record) Lines() []string { return r.lines() }
