package stats

import "sync"

// queue holds encoded points, oldest first. Past its bound in bytes, the oldest go.
type queue struct {
	bound int

	mu               sync.Mutex
	lines            []string
	bytes            int
	written, dropped int64
}

func (q *queue) push(lines ...string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lines = append(q.lines, lines...)
	q.trim(lines)
}

// putBack returns lines that were taken and could not be sent.
func (q *queue) putBack(lines []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lines = append(lines[:len(lines):len(lines)], q.lines...)
	q.trim(lines)
}

func (q *queue) trim(added []string) {
	for _, line := range added {
		q.bytes += len(line)
	}
	for q.bytes > q.bound {
		q.bytes -= len(q.lines[0])
		q.lines[0] = ""
		q.lines = q.lines[1:]
		q.dropped++
	}
}

func (q *queue) take(most int) []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(most, len(q.lines))
	batch := append([]string(nil), q.lines[:n]...)
	for _, line := range batch {
		q.bytes -= len(line)
	}
	clear(q.lines[:n])
	q.lines = q.lines[n:]
	if len(q.lines) == 0 {
		q.lines = nil // An outage makes the array large.
	}
	return batch
}

func (q *queue) count(written, dropped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.written += int64(written)
	q.dropped += int64(dropped)
}

// Points counts the points of an [Influx].
type Points struct {
	Queued  int64 `metric:"influx_queued_points" help:"Points waiting for InfluxDB."`
	Written int64 `metric:"influx_written_points_total" help:"Points that InfluxDB took."`
	Dropped int64 `metric:"influx_dropped_points_total" help:"Points refused, or pushed out of the full queue."`
}

func (q *queue) points() Points {
	q.mu.Lock()
	defer q.mu.Unlock()
	return Points{Queued: int64(len(q.lines)), Written: q.written, Dropped: q.dropped}
}
