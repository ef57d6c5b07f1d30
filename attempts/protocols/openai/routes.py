"""OpenAI's routes. Azure has the same, under other mounts."""

from attempts.protocols.openai.audio import Speech, Transcription, Translation
from attempts.protocols.openai.batches import FileBatch
from attempts.protocols.openai.chat import Chat, Completions
from attempts.protocols.openai.embeddings import Embeddings
from attempts.protocols.openai.images import ImageEdits, Images
from attempts.protocols.openai.rerank import Rerank
from attempts.protocols.openai.responses import Compaction, Responses
from attempts.protocols.routes import HANDS_OUT_TOKEN, LISTS, MAKES, PASSES, REALTIME, Free, Route

CHAT, RESPONSES, EMBEDDINGS = Chat(), Responses(), Embeddings()
_IN_BATCHES = {
    "/chat/completions": CHAT,
    "/responses": RESPONSES,
    "/embeddings": EMBEDDINGS,
    "/completions": Completions(),
    "/images/generations": Images(),
    "/images/edits": ImageEdits(),
}
BATCH = FileBatch(_IN_BATCHES)
_WATCHES_RESPONSE = Free(watches=RESPONSES)
_WATCHES_BATCH = Free(makes=("output_file_id", "error_file_id"), watches=BATCH)

ROUTES = (
    *(Route("POST", path, endpoint) for path, endpoint in _IN_BATCHES.items()),
    Route("POST", "/responses/compact", Compaction()),
    Route("POST", "/audio/speech", Speech()),
    Route("POST", "/audio/transcriptions", Transcription()),
    Route("POST", "/audio/translations", Translation()),
    Route("POST", "/rerank", Rerank()),
    Route("POST", "/batches", BATCH),
    Route("GET", "/models", PASSES),
    Route("GET", "/models/{name}", PASSES),
    Route("POST", "/moderations", PASSES),
    Route("POST", "/responses/input_tokens", PASSES),
    Route("GET DELETE", "/responses/{id}", _WATCHES_RESPONSE),
    Route("POST", "/responses/{id}/cancel", _WATCHES_RESPONSE),
    Route("GET", "/responses/{id}/input_items", PASSES),
    Route("GET", "/chat/completions", LISTS),
    Route("GET POST DELETE", "/chat/completions/{id}", PASSES),
    Route("GET", "/chat/completions/{id}/messages", PASSES),
    Route("GET", "/batches", LISTS),
    Route("GET", "/batches/{id}", _WATCHES_BATCH),
    Route("POST", "/batches/{id}/cancel", _WATCHES_BATCH),
    Route("POST", "/files", MAKES),
    Route("GET", "/files", LISTS),
    Route("GET DELETE", "/files/{id}", PASSES),
    Route("GET", "/files/{id}/content", PASSES),
    Route("POST", "/uploads", MAKES),
    Route("POST", "/uploads/{id}/parts", PASSES),
    Route("POST", "/uploads/{id}/cancel", PASSES),
    Route("POST", "/uploads/{id}/complete", Free(makes=("file.id",))),
    Route("POST", "/conversations", MAKES),
    Route("GET POST DELETE", "/conversations/{id}", PASSES),
    Route("GET POST", "/conversations/{id}/items", PASSES),
    Route("GET DELETE", "/conversations/{id}/items/{part}", PASSES),
    Route("POST", "/vector_stores", MAKES),
    Route("GET", "/vector_stores", LISTS),
    Route("GET POST DELETE", "/vector_stores/{id}", PASSES),
    Route("POST", "/vector_stores/{id}/search", PASSES),
    Route("GET POST", "/vector_stores/{id}/files", PASSES),
    Route("GET POST DELETE", "/vector_stores/{id}/files/{part}", PASSES),
    Route("GET", "/vector_stores/{id}/files/{part}/content", PASSES),
    Route("POST", "/vector_stores/{id}/file_batches", PASSES),
    Route("GET", "/vector_stores/{id}/file_batches/{part}", PASSES),
    Route("GET", "/vector_stores/{id}/file_batches/{part}/files", PASSES),
    Route("POST", "/vector_stores/{id}/file_batches/{part}/cancel", PASSES),
    Route("GET DELETE", "/containers/{id}", PASSES),
    Route("GET", "/containers/{id}/files", PASSES),
    Route("GET", "/containers/{id}/files/{part}", PASSES),
    Route("GET", "/containers/{id}/files/{part}/content", PASSES),
    Route("POST", "/realtime/client_secrets", HANDS_OUT_TOKEN),
    Route("POST", "/realtime/translations/client_secrets", HANDS_OUT_TOKEN),
    Route("POST", "/realtime/sessions", HANDS_OUT_TOKEN),
    Route("POST", "/realtime/transcription_sessions", HANDS_OUT_TOKEN),
    Route("POST", "/chatkit/sessions", HANDS_OUT_TOKEN),
    Route("GET POST", "/realtime{rest}", REALTIME),
    Route("GET POST", "/live/{rest}", REALTIME),
)
