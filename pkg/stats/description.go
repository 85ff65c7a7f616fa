package stats

// Description is a part's report in words. It is made only when /status is asked for.
type Description struct {
	// Summary is what `doctor` says of a part that has no condition to show. A part without one has no check.
	Summary string `json:"summary,omitempty"`
	// Note says why the part does what it does. A node's row in a table shows it if there is nothing graver to say.
	Note string `json:"note,omitempty"`
	// Rows are the part's lines in the status of one node.
	Rows []Row `json:"rows,omitempty"`
	// Columns are its cells in the table of all nodes, each under its label.
	Columns []Row `json:"columns,omitempty"`
	// Tables follow the rows of all parts. /status?brief leaves them out.
	Tables []Table `json:"tables,omitempty"`
	// PodNotes tell the owner of a pod what the part is doing to it just now. /status?brief leaves them out.
	PodNotes []Condition `json:"podNotes,omitempty"`
}

// Row is a label, such as "Memory", and its text.
type Row struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Table is a list of rows, of which the first is the header. A table with nothing to list is one sentence.
type Table [][]string

// AddRow appends a row.
func (d *Description) AddRow(label, text string) { d.Rows = append(d.Rows, Row{label, text}) }

// AddColumn appends a column.
func (d *Description) AddColumn(label, text string) { d.Columns = append(d.Columns, Row{label, text}) }
