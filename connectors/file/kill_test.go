package file

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/culvert-data/culvert/internal/checkpoint"
	"github.com/culvert-data/culvert/internal/engine"
	"github.com/culvert-data/culvert/internal/job"
)

const jobVariable, stateVariable = "CULVERT_TEST_CHILD_JOB", "CULVERT_TEST_CHILD_STATE"

// TestMain runs one job instead of the tests in the process that TestKill starts.
func TestMain(m *testing.M) {
	text := os.Getenv(jobVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	j, err := job.Load(job.Input{File: "job.conf", Text: []byte(text), Warn: func(job.Problem) {}}, job.Registry{Connectors: Definitions()})
	if err == nil {
		err = engine.Run(context.Background(), engine.Config{
			Job: j, JobID: 1, Owner: "00000000000000aa", Store: state{checkpoint.Dir{Path: os.Getenv(stateVariable), Keep: 1}},
			Interval: 20 * time.Millisecond, Timeout: time.Minute, Log: slog.Default(), Progress: &engine.Progress{},
		})
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

type state struct{ checkpoint.Dir }

func (state) Begin() error { return nil }

func (s state) number(t *testing.T) uint64 {
	numbers, err := s.Numbers()
	must(t, err)
	return slices.Max(append(numbers, 0))
}

type child struct {
	*exec.Cmd
	output strings.Builder
	ended  chan struct{}
}

func startJob(t *testing.T, text string, s state) *child {
	c := &child{Cmd: exec.CommandContext(t.Context(), os.Args[0]), ended: make(chan struct{})}
	c.Env, c.Stdout, c.Stderr = append(os.Environ(), jobVariable+"="+text, stateVariable+"="+s.Path), &c.output, &c.output
	must(t, c.Start())
	go func() {
		_ = c.Wait()
		close(c.ended)
	}()
	return c
}

func (c *child) killWhen(t *testing.T, due func() bool) {
	t.Helper()
	waitFor(t, "the moment to kill the job", func() bool {
		select {
		case <-c.ended:
			t.Fatalf("the job ended before it could be killed: %s", &c.output)
		default:
		}
		return due()
	})
	must(t, c.Process.Kill())
	<-c.ended
}

func (c *child) finish(t *testing.T) {
	t.Helper()
	if <-c.ended; !c.ProcessState.Success() {
		t.Fatal(&c.output)
	}
}

func killJob(p place, sink string, throttled bool) string {
	limit := ""
	if throttled {
		limit = "read_limit.rows_per_second = 1000"
	}
	return fmt.Sprintf("env { parallelism = 2, %s }\nsource { %s { %s } }\nsink { %[2]s { %[4]s } }", limit, p.plugin,
		p.options(`path = "@/in", file_format_type = csv, file_split_size = 200000`), p.options(`path = "@/out", data_save_mode = DROP_DATA, `+sink))
}

// written returns the sorted rows under out, and fails if a file there is not whole.
func written(t *testing.T, p place) (rows []string) {
	t.Helper()
	for name, content := range p.visible() {
		if strings.HasPrefix(name, "out/") {
			if !strings.HasSuffix(content, ",end\n") {
				t.Fatalf("%s is not whole", name)
			}
			rows = append(rows, strings.Fields(content)...)
		}
	}
	slices.Sort(rows)
	return rows
}

func fillInput(t *testing.T, p place) (rows []string) {
	for i := range 60_000 {
		rows = append(rows, fmt.Sprintf("r%05d,%d,end", i, i%2))
	}
	p.put("in/a.csv.gz", gzipped(t, "id,k,last\n"+strings.Join(rows[:30_000], "\n")))
	p.put("in/b.csv", "id,k,last\n"+strings.Join(rows[30_000:], "\n"))
	return rows
}

func TestKillLeavesEachRowOnce(t *testing.T) {
	eachPlace(t, func(t *testing.T, p place) {
		want, s := fillInput(t, p), state{checkpoint.Dir{Path: t.TempDir()}}
		const sink = "partition_by = [k], is_partition_field_write_in_file = true, batch_size = 5000"
		random := rand.New(rand.NewPCG(1, 2))
		var rows []string
		for round := range 6 {
			// Right after a checkpoint is stored, the job is in its commit; later, it is writing.
			delay, from := time.Duration(round%2*random.IntN(150))*time.Millisecond, s.number(t)
			var due time.Time
			startJob(t, killJob(p, sink, true), s).killWhen(t, func() bool {
				if due.IsZero() && s.number(t) >= from+2 {
					due = time.Now().Add(delay)
				}
				return !due.IsZero() && !time.Now().Before(due)
			})
			rows = written(t, p)
			equal(t, len(slices.Compact(slices.Clone(rows))), len(rows))
		}
		if len(rows) == 0 || len(rows) == len(want) {
			t.Fatalf("%d rows were visible at the last kill", len(rows))
		}
		startJob(t, killJob(p, sink, false), s).finish(t)
		equal(t, written(t, p), want)
		equal(t, names(p.all()), names(p.visible()))
	})
}

func TestKillLeavesTheOldNamedFile(t *testing.T) {
	eachPlace(t, func(t *testing.T, p place) {
		want, s := fillInput(t, p), state{checkpoint.Dir{Path: t.TempDir()}}
		p.put("out/all.csv", "old,end\n")
		startJob(t, killJob(p, "file_name = all.csv", true), s).killWhen(t, func() bool {
			// A file for S3 shows nowhere until it is whole.
			return s.number(t) > 0 && (p.plugin == "S3File" || len(p.all()) > 3)
		})
		equal(t, written(t, p), []string{"old,end"})
		startJob(t, killJob(p, "file_name = all.csv", false), s).finish(t)
		equal(t, written(t, p), want)
		equal(t, names(p.all()), []string{"in/a.csv.gz", "in/b.csv", "out/all.csv"})
	})
}
