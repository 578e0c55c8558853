package main

import (
	"fmt"
	"strings"
)

func checkpoints(b *bench) error {
	return withDatabases(b, func(d *databaseBench) (cases []databaseCase) {
		for _, to := range []*server{d.postgres, d.mysql} {
			cases = append(cases,
				databaseCase{"upsert into " + to.name, func(name string) error { return d.upsertCost(name, to) }},
				databaseCase{"two-phase commit into " + to.name, func(name string) error { return d.twoPhaseCost(name, to) }})
		}
		return cases
	})
}

// upsertCost starts from a table that holds every other key, so that no batch is a plain insert.
func (d *databaseBench) upsertCost(name string, to *server) error {
	orders := d.orders
	if to == d.mysql {
		orders = d.ordersInMySQL
	}
	want, err := orders()
	if err != nil {
		return err
	}
	return d.checkpointCost(name, want, 5, to, `primary_keys = ["id"]`, "half of the rows replace older ones", to.createTable(copyTable, true),
		"INSERT INTO "+copyTable+" (id, customer, quantity, paid, price, status, name, reference, created) "+
			"SELECT id, 0, 0, paid, 0, 'old', name, reference, created FROM orders WHERE id % 2 = 0")
}

func (d *databaseBench) twoPhaseCost(name string, to *server) error {
	want, err := d.orders()
	if err != nil {
		return err
	}
	keyless := strings.Replace(want, "1 primary key", "0 primary key", 1)
	return d.checkpointCost(name, keyless, 15, to, "is_exactly_once = true", "into a table without a key", to.createTable(copyTable, false))
}

func (d *databaseBench) checkpointCost(name, want string, limit float64, to *server, sinkOptions, how string, prepare ...string) error {
	var sides []side
	for _, interval := range []struct {
		name string
		ms   int
	}{{"every second", 1000}, {"only at the end", 24 * 60 * 60 * 1000}} {
		run, err := d.command(fmt.Sprint("every-", interval.ms), copyJob{
			from: d.postgres, to: to, source: "orders", target: copyTable,
			env: fmt.Sprintf("checkpoint.interval = %d, checkpoint.timeout = 600000", interval.ms), sink: sinkOptions,
		})
		if err != nil {
			return err
		}
		sides = append(sides, d.into(to, copyTable, "checkpoint "+interval.name,
			fmt.Sprintf("from PostgreSQL with parallelism %d; %s", d.parallelism, how), []command{run}, prepare...))
	}
	took, err := d.measure(name, want, sides...)
	if err != nil {
		return err
	}
	d.atMost(name, "throughput lost, %", 100*(1-took[1].wall/took[0].wall), limit)
	d.atMost(name, "peak MiB", took[0].memory, memoryLimit)
	d.atLeast(name, "seconds, for enough checkpoints to judge by", took[0].wall, 3)
	return nil
}
