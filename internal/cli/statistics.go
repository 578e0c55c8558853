package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/culvert-data/culvert/internal/service"
	"github.com/culvert-data/culvert/internal/state"
)

// reportStatistics prints seatunnel.sh's blocks, which users' scripts parse: one each minute, and one at the end.
func (a *app) reportStatistics(s *service.Session) (end func()) {
	began := time.Now()
	id, last, lastRead, lastWritten := s.Run.ID, began, s.Run.Read, s.Run.Written
	stop := every(time.Minute, func() {
		now, counts := time.Now(), s.Progress.Counts()
		read, seconds := counts.TotalRead(), int64(max(now.Sub(last).Round(time.Second).Seconds(), 1))
		a.printBlock("Job Progress Information", "Job Id", id, "Read Count So Far", read, "Write Count So Far", counts.Written,
			"Average Read Count", fmt.Sprint((read-lastRead)/seconds, "/s"), "Average Write Count", fmt.Sprint((counts.Written-lastWritten)/seconds, "/s"),
			"Last Statistic Time", last.Format(time.DateTime), "Current Statistic Time", now.Format(time.DateTime))
		last, lastRead, lastWritten = now, read, counts.Written
	})
	return func() {
		if stop(); s.Run.Status == state.Failed {
			return
		}
		if s.Run.Status == state.Stopped && s.Run.Resumable() {
			a.log.Info(fmt.Sprintf("stopped at a savepoint; continue with --restore %d", id))
		}
		a.printBlock("Job Statistic Information", "Start Time", began.Format(time.DateTime), "End Time", s.Run.Ended.Format(time.DateTime),
			"Total Time(s)", int64(s.Run.Ended.Sub(began).Seconds()), "Total Read Count", s.Run.Read, "Total Write Count", s.Run.Written,
			"Total Failed Count", s.Run.Read-s.Run.Written)
	}
}

func (a *app) printBlock(title string, labelsAndValues ...any) {
	const width = 47
	rule := strings.Repeat("*", width) + "\n"
	text := rule + strings.Repeat(" ", (width-len(title))/2) + title + "\n" + rule
	for row := range slices.Chunk(labelsAndValues, 2) {
		text += fmt.Sprintf("%-26s: %19v\n", row...)
	}
	a.console.aside(func() { fmt.Fprint(a.stdout, text+rule) })
}

// launcherQuery answers --list, --job-id and the two metrics flags, with SeaTunnel's field names.
func (a *app) launcherQuery(l launcherArgs) error {
	view := launcherStatus
	if l.has("--metrics") || l.has("--get_running_job_metrics") {
		view = launcherMetrics
	}
	if id := cmp.Or(l.value("--metrics"), l.value("--job-id")); id != "" {
		run, err := a.findRun(id)
		if err == nil {
			a.printJSON(view(run))
		}
		return err
	}
	runs, err := a.listRuns()
	views := []map[string]any{}
	for _, run := range runs {
		if l.has("--list") || run.Status == state.Running {
			views = append(views, view(run))
		}
	}
	if err == nil {
		a.printJSON(views)
	}
	return err
}

func launcherStatus(r *state.Run) map[string]any {
	view := map[string]any{
		"jobId": r.ID, "jobName": r.Name, "jobStatus": r.Status,
		"submitTime": r.Started.UnixMilli(), "startTime": r.Started.UnixMilli(), "finishTime": nil, "errorMessage": nil,
	}
	if !r.Ended.IsZero() {
		view["finishTime"] = r.Ended.UnixMilli()
	}
	if r.Error != "" {
		view["errorMessage"] = r.Error
	}
	return view
}

func launcherMetrics(r *state.Run) map[string]any {
	return map[string]any{"jobId": r.ID, "SourceReceivedCount": strconv.FormatInt(r.Read, 10), "SinkWriteCount": strconv.FormatInt(r.Written, 10)}
}
