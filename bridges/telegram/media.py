"""Which of the things that a message can carry are files for an agent."""

from dataclasses import dataclass

from telegram import Message

from daemon.plugin import Refusal


@dataclass(frozen=True)
class Media:
    """A file that lies at Telegram."""

    file_id: str
    name: str
    size: int  # 0 where Telegram does not tell


def media_of(message: Message) -> Media:
    """For a message that carries something. Raises Refusal unless that is a file."""
    if message.photo:
        largest = max(message.photo, key=lambda size: size.width * size.height)
        return Media(largest.file_id, "photo.jpg", largest.file_size or 0)
    for file, unnamed in (
        (message.document, "file"),
        (message.video, "video.mp4"),
        (message.audio, "audio"),
    ):
        if file:
            return Media(file.file_id, file.file_name or unnamed, file.file_size or 0)
    if message.voice or message.video_note:
        raise Refusal("Agents cannot listen, so nothing was done. Type or dictate your words.")
    raise Refusal("Only text, photos and files reach an agent, so nothing was done.")
