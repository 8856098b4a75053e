#!/bin/sh
# Dumps or restores the job database. It runs in the PostgreSQL image; artifacts.py describes a backup's layout.
set -eu
backup_directory=$BACKUP_ROOT/$BACKUP_NAME

case $1 in
dump)
    if [ -e "$backup_directory" ]; then
        echo "error: the backup $BACKUP_NAME already exists; give the Job another name" >&2
        exit 1
    fi
    rm -rf "$backup_directory.partial"
    mkdir -m 770 "$backup_directory.partial"
    # A network policy may take a few seconds to admit a new pod.
    for _ in $(seq 30); do
        pg_isready --quiet --dbname "$FOLDLINE_JOB_DATABASE" && break
        sleep 2
    done
    pg_dump --no-owner --no-privileges --no-comments --file "$backup_directory.partial/jobs.sql" "$FOLDLINE_JOB_DATABASE"
    ;;
restore)
    [ -e "$RESTORE_PENDING_FILE" ] || exit 0
    # artifacts.py reads the comment, so that a restarted pod does not restore again. The chart's schema limits the
    # name to letters, digits, dots and hyphens.
    psql --no-psqlrc --quiet --output /dev/null --single-transaction --set ON_ERROR_STOP=1 \
        --file "$backup_directory/jobs.sql" --command "COMMENT ON SCHEMA dbos IS 'restored from $BACKUP_NAME'" \
        "$FOLDLINE_JOB_DATABASE"
    echo "restored the database of $BACKUP_NAME"
    ;;
esac
