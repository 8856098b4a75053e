BEGIN TRANSACTION;
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('8670e88c-761c-487e-ae27-907f063406e7','1',1798882058000,1798882058000,'foldline');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',1,'DBOS.setEvent',NULL,NULL,NULL,1798882059238,1798882059258,NULL,'foldline',1798882059000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',2,'now','1798882059.283028',NULL,NULL,1798882059281,1798882059283,'portable_json','foldline',1798882059000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',5,'call_stage','{"model":{"sha256":"3e422df6a4c827fa4bd427fca0a34727774abae809722f7c62b7d30a5ec3c44c","size":"2744"},"energy":-2137.8973140890675,"lddt":0.8595267209199884,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059297,1798882059970,'portable_json','foldline',1798882059000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',6,'call_stage','{"model":{"sha256":"b0225c9f9bde10f77cc58b8d5aaaec5f4e5725cc35dfd0052eb1b5f42ca9db32","size":"2744"},"energy":-2136.3236580698976,"lddt":0.8595976708265991,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059298,1798882059987,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',8,'call_stage','{"model":{"sha256":"d22a9f2760668d7e2e5cb3a94af5808dd956c53b2c7777cde52ab9328e1c6940","size":"2744"},"energy":-2137.8669676322297,"lddt":0.859642122697649,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059299,1798882060010,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',7,'call_stage','{"model":{"sha256":"9a9699b25d71e69e8fa844d0ddd9c7a123b2cb6f60aca94f3887e4e844e63130","size":"2744"},"energy":-2136.361865366859,"lddt":0.859600165705684,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059299,1798882060030,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',4,'call_stage','{"model":{"sha256":"625a46a013484dd079343a9cb3aa6fe43fe83832b19844ae5e813905d45d445a","size":"2744"},"energy":-2136.3723548274256,"lddt":0.8595900092710224,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059297,1798882060039,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',9,'call_stage','{"model":{"sha256":"b49003d0a1e977a5beb254c370ed33808a0b7fc62c94fc86edb1bdb30e7aee69","size":"2744"},"energy":-2137.8722034253597,"lddt":0.8596584325736514,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059299,1798882060047,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',10,'call_stage','{"model":{"sha256":"7452bc35f8c04f1f5aafe77dc7fb64b641a3cc05c8c1b82587385d5e4d756f74","size":"2744"},"energy":-1812.422178476229,"lddt":0.803165774362754,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059302,1798882060078,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',3,'call_stage','{"model":{"sha256":"8ae0a472622db3d844caedc78fb5f3fa43227419a2a53faf362bc593074d3b6a","size":"2744"},"energy":-2137.9185603151013,"lddt":0.8596379290337874,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059297,1798882059975,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',12,'call_stage','{"model":{"sha256":"812735af2b64b4eadeb51d769772f1a62dc396d1e8cfaaadbe474257af6d859f","size":"2744"},"energy":-2137.9256070569763,"lddt":0.8594977728136974,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059302,1798882060101,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',13,'call_stage','{"model":{"sha256":"ad11d84132572eb5419f267bcbdf7016dad56cdd3af1161dd73f25b5aaea022f","size":"2744"},"energy":-2128.565893991575,"lddt":0.8593122656207266,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059302,1798882060122,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',11,'call_stage','{"model":{"sha256":"d11c8aa22739195c119045525384f2940bc9a521181f3520265f0855723e30be","size":"2744"},"energy":-2136.350963666705,"lddt":0.8595580516892949,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059302,1798882060099,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',14,'call_stage','{"model":{"sha256":"3ac0b49f15560108d3b91b55b4633030b8c6e8405fced6afb46e75ae97a612b0","size":"2744"},"energy":-2137.906177142037,"lddt":0.8596265265602725,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059302,1798882060141,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',16,'call_stage','{"model":{"sha256":"2f512a177f94bb55e86d7687cf7d48d4207d175fa133283e965cdd68c618cf09","size":"2744"},"energy":-2137.8763712809396,"lddt":0.8595001424307971,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059337,1798882060158,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',15,'call_stage','{"model":{"sha256":"36e9a85a8008bd2184d18962bdff5fa73657772475f900dfdad28bf2b1025418","size":"2744"},"energy":-2137.9115261846873,"lddt":0.8595547809403433,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059302,1798882060152,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',17,'call_stage','{"model":{"sha256":"13a62fff77eb3b22fe161f45faed5f81f823c25592d67802b0f0cdef79104581","size":"2744"},"energy":-2137.9248466218523,"lddt":0.8595340758387042,"restraint_layout":"trRosetta2","weights":{"confidence":"db6d61251b08db5e130d7fd2ff3d31516fd8d9234b55d96e9a5aa3f72633c358","ramachandran":"abf92aac4f53be4d9a1d1068fe2bf0a0171f202898a5afd405ad3ab0d526d4ae"}}',NULL,NULL,1798882059338,1798882060168,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',18,'now','1798882060.1819243',NULL,NULL,1798882060176,1798882060182,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',19,'DBOS.setEvent',NULL,NULL,NULL,1798882060188,1798882060189,NULL,'foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',20,'now','1798882060.201277',NULL,NULL,1798882060200,1798882060201,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',21,'write_results','{"id":"31659422-1c1f-4be5-ae5a-87ec5dea984a","spec":{"target":{"name":"t","sequence":"MQIFVKTLTGKTITLE"},"engine":"tmol","fold":{"restraints":{"sha256":"b10f1e8af4dfd732299a24659793f9bef7963001853aeb844e56df0189c9bbd1","size":"134104"},"models":1,"skip_relax":true}},"stage":"results","finished_stages":[{"stage":"folding","seconds":0.8988964557647705}],"files":{"result.json":{"sha256":"86b75932e5461c80ff31ff859ec2141ad45975cc304724fe307243961122ce1a","size":"1202"},"model_1.cif":{"sha256":"62bf7c76665e52bb342acb2babd8a7c8ebbb9c62bd77290a116752fc17f1fe48","size":"10193"},"model_1.pdb":{"sha256":"4c5b50f8addd223611b4cfd8db2fccd1709cc34766d233bbfb2f12a9e226f679","size":"5427"}}}',NULL,NULL,1798882060218,1798882060238,'portable_json','foldline',1798882060000);
INSERT INTO "operation_outputs" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',22,'now','1798882060.2500424',NULL,NULL,1798882060248,1798882060253,'portable_json','foldline',1798882060000);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
INSERT INTO "workflow_events" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a','progress','{"stage":"results","finished_stages":[{"stage":"folding","seconds":0.8988964557647705}]}','portable_json');
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
INSERT INTO "workflow_events_history" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',1,'progress','{"stage":"folding"}','portable_json');
INSERT INTO "workflow_events_history" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a',19,'progress','{"stage":"results","finished_stages":[{"stage":"folding","seconds":0.8988964557647705}]}','portable_json');
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a','{"namedArgs":{},"positionalArgs":[{"target":{"name":"t","sequence":"MQIFVKTLTGKTITLE"},"engine":"tmol","fold":{"restraints":{"sha256":"b10f1e8af4dfd732299a24659793f9bef7963001853aeb844e56df0189c9bbd1","size":"134104"},"models":1,"skip_relax":true}}]}',1798882059000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a','{"id":"31659422-1c1f-4be5-ae5a-87ec5dea984a","spec":{"target":{"name":"t","sequence":"MQIFVKTLTGKTITLE"},"engine":"tmol","fold":{"restraints":{"sha256":"b10f1e8af4dfd732299a24659793f9bef7963001853aeb844e56df0189c9bbd1","size":"134104"},"models":1,"skip_relax":true}},"finished_stages":[{"stage":"folding","seconds":0.8988964557647705},{"stage":"results","seconds":0.04876542091369629}],"files":{"result.json":{"sha256":"86b75932e5461c80ff31ff859ec2141ad45975cc304724fe307243961122ce1a","size":"1202"},"model_1.cif":{"sha256":"62bf7c76665e52bb342acb2babd8a7c8ebbb9c62bd77290a116752fc17f1fe48","size":"10193"},"model_1.pdb":{"sha256":"4c5b50f8addd223611b4cfd8db2fccd1709cc34766d233bbfb2f12a9e226f679","size":"5427"}}}',NULL,1798882060000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('31659422-1c1f-4be5-ae5a-87ec5dea984a','SUCCESS','job',NULL,NULL,NULL,NULL,NULL,NULL,'server',1798882059000,1798882060000,'1','','Pipeline','pipeline',1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798882060000,'null',NULL,NULL,0,'foldline','9f8fee2d-bfcb-44a3-8a3f-f24f1f646597',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
