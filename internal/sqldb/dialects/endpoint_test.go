package dialects

import (
	"fmt"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"mysql://root:t@st:/#@db/shop":                     "jdbc:mysql://db:3306/shop root t@st:/#",
		"postgres://me@db:1/a%2Fb?password=x&sslmode=a%26": "jdbc:postgresql://db:1/a%2Fb?sslmode=a%26 me x",
		"postgresql://me@db":                               "jdbc:postgresql://db:5432/me me ",
		"jdbc:mariadb://db/shop?user=u":                    "jdbc:mariadb://db:3306/shop u ",
		"sqlite:///tmp/a":                                  "jdbc:sqlite:/tmp/a  ",
		"data/Shop.SQLITE":                                 "jdbc:sqlite:data/Shop.SQLITE  ",
		"what?.db":                                         "jdbc:sqlite:file:what%3F.db  ",
	} {
		e, err := ParseAddress(text)
		if got := fmt.Sprint(e.URL, " ", e.User, " ", string(e.Password)); got != want || err != nil || !IsAddress(text) {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"orders.csv", "s3://bucket/a.db", "out/"} {
		if IsAddress(text) {
			t.Errorf("%s is taken for a database", text)
		}
	}
	if _, err := ParseAddress("mysql://root@db"); err == nil {
		t.Error("an address without a database is accepted")
	}
}
