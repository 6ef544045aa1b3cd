"""MinIO, a real S3 server, which checks each request's signature."""

from lab.build import conda

LOGIN = {"accessKeyId": "backups", "secretAccessKey": "planted/s3+secret"}
ENVIRONMENT = {
    "MINIO_ROOT_USER": LOGIN["accessKeyId"],
    "MINIO_ROOT_PASSWORD": LOGIN["secretAccessKey"],
    "MINIO_SITE_REGION": "eu-west-1",
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
    # Without this it refuses a folder on the root disk.
    "MINIO_CI_CD": "1",
}


def program():
    return conda.programs("minio-server", "2025.01.20.14.49.07") / "minio"
