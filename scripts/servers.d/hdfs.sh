# One HDFS name node and one data node, from Hadoop's jars on Maven Central.

hdfs_version=3.4.1
hdfs_jars=$programs/hadoop-$hdfs_version

hdfs_install() {
	command -v mvn >/dev/null || apt_install maven default-jre-headless
	[ ! -d "$hdfs_jars" ] || return 0
	local work=$hdfs_jars.partial artifact
	mkdir -p "$work"
	{
		echo '<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>hdfs</artifactId><version>1</version><dependencies>'
		for artifact in hadoop-common hadoop-hdfs hadoop-hdfs-client; do
			echo "<dependency><groupId>org.apache.hadoop</groupId><artifactId>$artifact</artifactId><version>$hdfs_version</version></dependency>"
		done
		# Maven would otherwise settle on an older one than Hadoop runs with.
		echo '<dependency><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-core</artifactId><version>2.12.7</version></dependency>'
		echo '</dependencies></project>'
	} >"$work/pom.xml"
	mvn -q -B -f "$work/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies -DoutputDirectory="$work"
	mv "$work" "$hdfs_jars"
}

hdfs_command() {
	hdfs_java=(java -Xmx384m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$dir/conf:$hdfs_jars/*")
}

hdfs_init() {
	# The nodes insist on the folders of their web pages, which the jars leave out.
	mkdir -p "$dir"/conf/webapps/{hdfs,datanode,static}
	local setting
	{
		echo '<configuration>'
		for setting in "fs.defaultFS=hdfs://127.0.0.1:$port" "hadoop.tmp.dir=$dir/data" dfs.replication=1 \
			dfs.namenode.http-address=127.0.0.1:0 dfs.datanode.{address,ipc.address,http.address}=127.0.0.1:0 \
			dfs.datanode.hostname=127.0.0.1 dfs.namenode.safemode.extension=0 dfs.blocksize=8388608 \
			dfs.permissions.superusergroup=culvert "hadoop.user.group.static.mapping.overrides=culvert=culvert"; do
			echo "<property><name>${setting%%=*}</name><value>${setting#*=}</value></property>"
		done
		echo '</configuration>'
	} | tee "$dir/conf/core-site.xml" >"$dir/conf/hdfs-site.xml"
	printf '%s\n' log4j.rootLogger=WARN,out log4j.appender.out=org.apache.log4j.ConsoleAppender \
		log4j.appender.out.layout=org.apache.log4j.SimpleLayout >"$dir/conf/log4j.properties"
	hdfs_command
	"${hdfs_java[@]}" org.apache.hadoop.hdfs.server.namenode.NameNode -format -nonInteractive
}

hdfs_start() {
	hdfs_command
	background namenode "${hdfs_java[@]}" org.apache.hadoop.hdfs.server.namenode.NameNode
	background datanode "${hdfs_java[@]}" org.apache.hadoop.hdfs.server.datanode.DataNode
}

# Ready is when a file can be written, which takes both nodes and the end of safe mode.
hdfs_ready() {
	(exec 3<>"/dev/tcp/127.0.0.1/$port") || return
	hdfs_command
	"${hdfs_java[@]}" org.apache.hadoop.fs.FsShell -put -f "$dir/port" /ready
}

hdfs_exports() { echo "export CULVERT_TEST_HDFS=hdfs://culvert@127.0.0.1:$port"; }
