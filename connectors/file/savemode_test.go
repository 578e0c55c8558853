package file

import (
	"os"
	"testing"

	"github.com/culvert-data/culvert/connector"
)

func TestSaveModes(t *testing.T) {
	eachPlace(t, func(t *testing.T, p place) {
		j, out, row := newJob(t, p), `path = "@/out", `, textRows("t", "v", "new")
		kept := []string{"out/.keep", "out/notes.md", "out/other_table/a.csv", "out2/a.csv"}
		fails(t, j.write(out+"schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST", row), "does not exist")
		for _, name := range kept {
			p.put(name, "kept\n")
		}
		must(t, j.write(out+"data_save_mode = ERROR_WHEN_DATA_EXISTS", row))
		fails(t, j.write(out+"data_save_mode = ERROR_WHEN_DATA_EXISTS", row), "already has data")
		p.put("out/day=1/000000_0", "old\n")
		p.put("out/x_T_1_ab_0_1_0.parquet", "old\n")

		resumed, err := j.sink(out + "data_save_mode = DROP_DATA")
		must(t, err)
		_, err = resumed.Inspect(t.Context(), []*connector.Table{row.Table}, true)
		must(t, err)
		must(t, resumed.Prepare(t.Context()))
		equal(t, len(p.all()), len(kept)+3)

		must(t, j.write(out+"data_save_mode = DROP_DATA", textRows("t", "v")))
		equal(t, names(p.all()), kept)
		j.warned("is not deleted, such as")

		_, _, err = j.source(`path = "@/out2/a.csv"`)
		must(t, err)
		fails(t, j.write(`path = "@/out2", schema_save_mode = RECREATE_SCHEMA`, row), "which this job reads")
		equal(t, names(p.all()), kept)
	})
}

func TestDropDoesNotFollowLinks(t *testing.T) {
	j := newJob(t, onDisk(t))
	j.put("elsewhere/a.csv", "kept\n")
	j.put("out/a.csv", "old\n")
	must(t, os.Symlink("../elsewhere", j.root+"/out/k=v"))
	must(t, j.write(`path = "@/out", data_save_mode = DROP_DATA`, textRows("t", "v", "new")))
	equal(t, j.lines(), []string{"kept", "new"})
}

func TestDropSparesPeoplesFiles(t *testing.T) {
	j, row := newJob(t, onDisk(t)), textRows("t", "v", "new")
	for _, name := range []string{"2024", "T_Mobile.pdf", "budget.xlsx", "notes.txt", "part-time.doc"} {
		j.put(name, "kept\n")
	}
	fails(t, j.write(`path = "@", data_save_mode = ERROR_WHEN_DATA_EXISTS`, row), "already has data, such as budget.xlsx")
	j.put("part-00000-1a.snappy.parquet", "old\n")
	j.put("mine.csv.gz", "old\n")
	must(t, j.write(`path = "@", data_save_mode = DROP_DATA`, row))
	equal(t, j.lines(), []string{"kept", "kept", "kept", "kept", "kept", "new"})
}

func TestDropSparesAnInputBehindALink(t *testing.T) {
	j := newJob(t, onDisk(t))
	j.put("out/a.csv", "v\nkept\n")
	must(t, os.Symlink("out", j.root+"/latest"))
	_, _, err := j.source(`path = "@/latest/a.csv"`)
	must(t, err)
	fails(t, j.write(`path = "@/out", data_save_mode = DROP_DATA`, textRows("t", "v", "new")), "which this job reads")
}

func TestResumeWithoutRowsSaysThatTheFileStays(t *testing.T) {
	j := newJob(t, onDisk(t))
	j.put("a.csv", "old\n")
	s, err := j.sink(`path = "@", file_name = a.csv, data_save_mode = DROP_DATA`)
	must(t, err)
	_, err = s.Inspect(t.Context(), []*connector.Table{textRows("t", "v").Table}, true)
	must(t, err)
	must(t, s.Finish(t.Context()))
	j.warned("a.csv stays as it is")
}
